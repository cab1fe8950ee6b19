import pytest

from tests.gateway.site import Site
from tests.rig import Rig


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Shared, so each test names sensors of its own."""
    with Rig(tmp_path_factory.mktemp("site")) as rig:
        site = Site(rig)
        yield site
        assert "Traceback" not in site.gateway.output()
