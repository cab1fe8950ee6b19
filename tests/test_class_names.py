import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ("shared", "services", "simulators", "examples", "benchmarks", "fuzz", "tests")


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")):
        if "build" not in path.relative_to(ROOT).parts:  # pip leaves a copy there
            for name in re.findall(r"^class (\w+)", path.read_text("utf-8"), re.MULTILINE):
                places[name].append(path.relative_to(ROOT).as_posix())
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
