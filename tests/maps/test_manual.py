import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "maps.md"


def test_the_manuals_examples_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
