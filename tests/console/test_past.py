"""Looking back, and studying a feed that has ended."""

import re

import pytest
from playwright.sync_api import expect

from halocline.packing import pack
from halocline.wire.publisher import Publisher
from halocline_simulators.sonar import Beams, Scene, Target, Tonal, frames
from tests.console.test_sonar import beam_scale, bottom
from tests.rig import Rig, wait_until

RATE_HZ, START = 1024, 1_700_000_000
LINES = [Tonal(frequency_hz=hz, snr_db=22) for hz in (200, 204)]
SCENE = Scene(sample_rate_hz=RATE_HZ, beams=Beams(count=24), targets=[Target(beam=9, tonals=LINES)])


def replay(rig, sensor, seconds, learn_at_s=None):
    feed = frames(SCENE, seed=1, start_time=START, frame_samples=RATE_HZ)
    publisher = Publisher(sensor, rig.broker_url)
    for second in range(seconds):
        if second == learn_at_s:
            assert rig.http.post(f"/api/sensors/{sensor}/filter/learn").is_success
        publisher.send(next(feed).model_copy(update={"source": "replay"}))
        if second >= 8:  # the maps wait for the filter, and skip what comes too fast
            rig.get(f"/api/sensors/{sensor}/filter")
            wait_until(lambda end=START + second: rig.get(f"/api/sensors/{sensor}/spectrum")["time"] > end)
    publisher.close()
    wait_until(lambda: rig.get(f"/api/sensors/{sensor}")["state"] == "ended")


def test_a_cleared_alarm_opens_the_record_and_its_lofargram_at_its_time(tab, contacts):
    tab.open(f"view=alarms&alarm={contacts[700]}").button("Show at its time").click()
    record, lofargram = tab.picture("Bearing-time record"), tab.picture("Lofargram")
    expect(tab.panel("Bearing-time record")).to_contain_text("Looking back")
    expect(tab.panel("Lofargram")).to_contain_text("beam 15")
    expect(tab.panel("NeuroScale")).to_be_hidden()
    heard = record.label("raised")["y"] - 10
    x, hz = beam_scale(record), lofargram.x_scale((200, "200"), (400, "400"))
    assert record.colour(x(15.4), heard, 10).sum() > 3 * record.colour(x(19), heard, 10).sum()
    heard = lofargram.label("raised")["y"] - 10
    line = max(lofargram.colour(hz(700) + off, heard, 10).sum() for off in (-1, 0, 1))
    assert line > 2 * lofargram.colour(hz(700), bottom(lofargram) - 12, 10).sum()
    tab.button("24 h").click()
    expect(tab.panel("Bearing-time record")).to_contain_text("2 min 0 s a row")
    tab.button("2 min").click()
    wait_until(
        lambda: "raised" in record.texts() and "1 s a row" in tab.panel("Bearing-time record").text_content()
    )
    tab.button("Back to the present").click()
    expect(tab.panel("NeuroScale")).to_be_visible()
    assert "at" not in tab.route


@pytest.fixture(scope="module")
def restarted(browser, tmp_path_factory):
    """Two replays that ended before the installation was last started. Learn was pressed late in one."""
    with Rig(tmp_path_factory.mktemp("ended")) as rig:
        program = rig.up("--no-simulators", env={"HALOCLINE_WORKERS": "1"})
        replay(rig, "short", 3)
        replay(rig, "long", 20, learn_at_s=16)
        # Each stage stores its last pictures when it is put to rest.
        stored = [
            rig.data_dir / "checkpoints" / "long" / f"{name}.msgpack" for name in ("views", "neuroscale")
        ]
        wait_until(lambda: all(b"halocline/state/long/maps" in path.read_bytes() for path in stored))
        program.stop()
        rig.up("--no-simulators", env={"HALOCLINE_WORKERS": "1"})
        yield rig


def test_an_ended_feeds_pictures_outlive_a_restart_and_nothing_covers_them(new_tab, restarted):
    tab = new_tab(f"{restarted.url}/").open("view=sonar&sensor=long&beam=9")
    for title in "Bearing-time record", "Lofargram", "Beam dissimilarity", "NeuroScale", "DEMON spectrum":
        expect(tab.panel(title).locator("header")).to_contain_text("Ended 22:13:")
        expect(tab.panel(title).locator(".notice, .frozen").locator("visible=true")).to_have_count(0)
    lofargram = tab.picture("Lofargram")
    hz = lofargram.x_scale((200, "200"), (400, "400"))
    for line_hz, click_hz in (200, 201.2), (204, 202.8):
        lofargram.click(hz(click_hz), 100)
        assert float(tab.route["cursor"]) == line_hz
    tab.open("view=filter&sensor=long")
    since = "22:13:(2[89]|3[0-5])"  # the fit of the first 8 s takes a moment; the feed ended at 22:13:40
    expect(tab.panel("Filter in use")).to_contain_text(re.compile(f"Version1.*{since}.*Passes19.–2.*stopped"))
    expect(tab.button("Learn from recent data")).to_be_disabled()


def test_an_ended_feeds_sound_plays_from_where_it_is_put(new_tab, restarted):
    tab = new_tab(f"{restarted.url}/").open("view=sonar&sensor=long&beam=9")
    tab.button("► Listen").click()
    assert wait_until(lambda: tab.page.evaluate("sounds[0]?.samples.length")) == 20 * RATE_HZ
    position = tab.page.get_by_label("Position")
    wait_until(lambda: float(position.input_value()) > 0.3)
    position.fill("19")
    assert wait_until(lambda: tab.page.evaluate("sounds[1]?.samples.length")) == RATE_HZ
    expect(tab.button("► Listen")).to_be_visible()


def test_a_feed_that_ended_too_soon_says_so(new_tab, restarted):
    tab = new_tab(f"{restarted.url}/").open("view=sonar&sensor=short")
    for title in "NeuroScale", "DEMON spectrum":
        expect(tab.panel(title)).to_contain_text("too short to judge")
    expect(tab.open("view=filter&sensor=short").panel("Filter in use")).to_contain_text("too short to judge")
    expect(tab.open().page.locator(".sensor-card .badge")).to_have_text(["Ended", "Too short to judge"])


def test_a_service_that_does_not_answer_leaves_its_picture_in_grey(new_tab, restarted):
    tab, sockets = new_tab(f"{restarted.url}/"), []
    tab.page.route_web_socket("**/ws*", lambda socket: sockets.append(socket) or socket.connect_to_server())
    panel = tab.open("view=sonar&sensor=long&beam=9").panel("Lofargram")
    tab.picture("Lofargram").label("200")
    late = {"status": 503, "detail": "the views service did not answer", "data": None}
    sockets[-1].send(pack({"path": "/api/sensors/long/beams/9/lofargram", **late}))
    expect(panel.locator(".frozen")).to_contain_text("The views service did not answer · picture from")
    expect(panel.locator("canvas")).to_be_visible()
    expect(panel.locator("canvas")).to_have_css("filter", "grayscale(1)")
