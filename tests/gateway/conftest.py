import pytest

from tests.gateway.site import Site
from tests.rig import Rig


def pytest_collection_modifyitems(items):
    """One worker runs all that use the site, so that it starts once."""
    for item in items:
        if item.nodeid.startswith("tests/gateway/") and {"site", "guarded"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("gateway"))


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Shared, so each test names sensors of its own."""
    with Rig(tmp_path_factory.mktemp("site")) as rig:
        site = Site(rig)
        yield site
        assert "Traceback" not in site.gateway.output()
