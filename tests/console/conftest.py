from pathlib import Path

import pytest
from playwright.sync_api import expect

from halocline_simulators.em.simulator import frames as em_frames
from tests.console import feeds
from tests.console.browser import CHROMIUM, PATIENCE_MS, Tab, chromium
from tests.rig import Rig, wait_until

TOKENS = {"viewer": "a-viewer-token-for-tests", "operator": "an-operator-token-for-tests"}
DESKTOP = {"width": 1600, "height": 900}
expect.set_options(timeout=PATIENCE_MS)


def pytest_collection_modifyitems(items):
    """One worker runs all that watch the pipeline, so that it starts once, and another each other file."""
    here = [index for index, item in enumerate(items) if item.path.parent == Path(__file__).parent]
    # The sonar tests look at the pipeline's first minutes, which scroll away.
    ordered = sorted((items[index] for index in here), key=lambda item: item.path.stem != "test_sonar")
    for index, item in zip(here, ordered, strict=True):
        items[index] = item
        watches = "pipeline" in item.fixturenames
        item.add_marker(pytest.mark.xdist_group("console" if watches else f"console-{item.path.stem}"))


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def pipeline(browser, tmp_path_factory):
    """An installation that demands a token, with ten minutes of the sonar `array` and the EM `line`."""
    with Rig(tmp_path_factory.mktemp("console")) as rig:
        rig.http.headers["Authorization"] = f"Bearer {TOKENS['operator']}"
        rig.up(
            "--no-simulators",
            env={f"HALOCLINE_{role.upper()}_TOKEN": token for role, token in TOKENS.items()},
        )
        sonar = feeds.sonar_frames(feeds.SONAR, feeds.PAST_S)
        with feeds.playing(rig, "line", em_frames(feeds.EM)):
            feeds.send_past(rig, "array", sonar)
            with feeds.playing(rig, "array", sonar):
                wait_until(lambda: len(rig.get("/api/alarms")) == 3, what="two contacts and a body")
                yield rig


@pytest.fixture(scope="package")
def contacts(pipeline):
    """The alarm ids of the array's targets, by their lowest tonal in hertz."""
    history = pipeline.get("/api/alarms/history?kind=sonar_contact")
    return {round(min(alarm["tonals_hz"])): alarm["id"] for alarm in history}


@pytest.fixture
def new_tab(browser):
    """Opens tabs with no login. None may log an error, or ask anything of another address."""
    context, tabs = browser.new_context(viewport=DESKTOP), []
    yield lambda url: tabs.append(Tab(context, url)) or tabs[-1]
    context.close()
    assert [error for tab in tabs for error in tab.errors] == []


@pytest.fixture(scope="package")
def operators_tab(browser, pipeline):
    context = browser.new_context(viewport=DESKTOP)
    assert context.request.post(f"{pipeline.url}/api/session", data={"token": TOKENS["operator"]}).ok
    yield Tab(context, f"{pipeline.url}/")
    context.close()


@pytest.fixture
def tab(operators_tab):
    """One page serves most tests, since plotly is slow to load. It rests on a light view in between."""
    operators_tab.errors.clear()
    yield operators_tab
    operators_tab.page.set_viewport_size(DESKTOP)
    operators_tab.open("view=health")
    assert operators_tab.errors == []
