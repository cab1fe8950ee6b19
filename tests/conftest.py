import os
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402
from hypothesis.internal.conjecture import providers  # noqa: E402

from tests.rig import MOSQUITTO, Rig  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# It would also draw the literals of whichever modules a worker has imported so far, which differs by run.
providers._get_local_constants = lambda: providers._local_constants


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks what it needs")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"may not be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    """Other people's recordings, read in place."""
    folder = Path(os.environ.get("HALOCLINE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the test recordings are absent; set HALOCLINE_TEST_DATA to their folder")
    return folder


@pytest.fixture(params=["embedded", "mosquitto"])
def rig(request, tmp_path):
    """Runs the test on each broker."""
    if request.param == "mosquitto" and MOSQUITTO is None:
        pytest.skip("Mosquitto is not installed")
    with Rig(tmp_path, request.param) as rig:
        yield rig


@pytest.fixture
def embedded_rig(tmp_path):
    """For tests to which the broker makes no difference."""
    with Rig(tmp_path) as rig:
        yield rig
