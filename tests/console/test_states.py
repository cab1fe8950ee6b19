"""Only a working watch on an empty sea says "All clear". These tests leave the shared pipeline alone."""

import re
import signal

import numpy as np
import pytest
from playwright.sync_api import expect

from halocline.wire.maps import NeuroScaleMap
from halocline.wire.publisher import Publisher
from halocline_services.pipeline.registry import SINGLETONS, runnable
from tests.console import feeds
from tests.rig import Rig, wait_until


def test_warm_up_lag_silence_a_lost_connection_and_a_dead_service_never_look_like_all_clear(
    embedded_rig, new_tab
):
    rig = embedded_rig
    rig.start_broker()
    gateway, alarms = rig.run("gateway"), rig.run("alarms")  # `up` would replace them once they are frozen
    rig.run(*(name for name in runnable() if name not in SINGLETONS), env={"HALOCLINE_WORKERS": "1"})
    wait_until(rig.healthy)
    tab = new_tab(f"{rig.url}/").open()
    sea, system = tab.page.locator(".verdict.sea"), tab.page.locator(".verdict.system")
    expect(system).to_contain_text("No live feed")
    expect(sea).to_contain_text("Not watching")

    feed = feeds.sonar_frames(feeds.EMPTY_SEA, past_s=100)
    strip = tab.page.locator(".situation").text_content
    feeds.trickle_until(rig, "quiet", feed, lambda: re.search("Not watching.*Warming up", strip()))

    feeds.send_past(rig, "quiet", feed, 30)
    feeds.trickle_until(rig, "quiet", feed, lambda: re.search("Watch incomplete.*behind", strip()))
    expect(system).to_contain_text("quiet: feed silent")
    expect(sea).to_contain_text("Watch impaired")
    expect(tab.panel("Bearing-time record").locator(".frozen")).to_contain_text("Feed silent")

    feeds.send_past(rig, "quiet", feed)
    with feeds.playing(rig, "quiet", feed):
        expect(sea).to_contain_text("All clear")
        gateway.signal(signal.SIGSTOP)
        expect(sea).to_contain_text("Connection lost")
        expect(tab.page).to_have_title(re.compile("Connection lost"))
        expect(tab.page.locator(".sensor-card .badge")).to_have_text("Unknown")
        alarms.signal(signal.SIGSTOP)
        gateway.kill()
        gateway.start()
        expect(system).to_contain_text("alarms is down")
        expect(sea).to_contain_text("Watch impaired")
        expect(tab.page.locator(".sensor-card .head")).to_contain_text(re.compile("Cannot alarm.*incomplete"))
        tab.button("Sound off").click()
        wait_until(lambda: tab.page.evaluate("beeps.length") > 1, what="more than the switch's own beep")
        alarms.signal(signal.SIGCONT)
        expect(sea).to_contain_text("All clear")
        expect(tab.panel("Bearing-time record").locator(".frozen")).to_be_hidden()
    # Chromium itself logs each attempt to connect that fails.
    tab.errors[:] = [error for error in tab.errors if not re.search("WebSocket connection|net::ERR", error)]


@pytest.fixture(scope="module")
def crowded_rig(browser, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("crowded")) as rig:
        rig.up("--no-simulators")
        yield rig


def test_many_sensors_each_get_a_card_and_can_be_studied_and_retired(new_tab, crowded_rig):
    names = [f"buoy-{number}" for number in range(1, 11)]
    noise = np.random.default_rng(0).normal(size=2048)
    for name in names:
        with Publisher(name, crowded_rig.broker_url) as publisher:
            publisher.send_samples(noise, 1024)
    tab = new_tab(f"{crowded_rig.url}/").open()
    expect(tab.page.locator(".sensor-card .name")).to_have_text(names)
    expect(tab.page.locator(".sensor-card .badge")).to_have_text(["Too short to judge"] * len(names))
    expect(tab.page.locator(".verdict.sea")).not_to_contain_text("All clear")
    cards = tab.page.locator(".sensor-card").evaluate_all(
        "all => all.map((one) => one.offsetWidth * one.offsetHeight)"
    )
    assert sum(cards) > 0.9 * tab.page.locator(".view").evaluate(
        "view => view.offsetWidth * view.offsetHeight"
    )
    tab.page.get_by_role("button", name="buoy-7").click()
    tab.picture("Level record").label("Hydrophone")

    samples = {"points": np.eye(3), "variance": np.arange(3.0), "novelty": np.array([0.0, 0.0, 9.0])}
    cloud = NeuroScaleMap(
        sensor="buoy-7", time=0, source="live", dissimilarity="kl", novelty_threshold=5, **samples
    )
    crowded_rig.subscribe().client.publish(cloud.topic, cloud.encode())
    expect(tab.panel("NeuroScale")).to_contain_text("KL○1 of 3 flagged")
    assert wait_until(tab.picture("NeuroScale").highest_amber)

    tab.page.keyboard.press("]")
    expect(tab.page.get_by_role("combobox", name="Sensor")).to_have_value("buoy-8")
    tab.page.on("dialog", lambda dialog: dialog.accept())
    tab.open("view=health").page.locator("tr", has_text="buoy-7").get_by_text("Retire").click()
    wait_until(lambda: "buoy-7" not in tab.panel("Sensors").text_content())


def test_a_new_sensor_leaves_the_view_and_its_listening_alone(new_tab, crowded_rig):
    def send(name):
        with Publisher(name, crowded_rig.broker_url) as publisher:
            publisher.send_samples(np.random.default_rng(0).normal(size=2048), 1024)

    send("buoy-0")
    tab = new_tab(f"{crowded_rig.url}/").open("view=sonar")
    picker = tab.page.get_by_role("combobox", name="Sensor")
    expect(picker).to_have_value("buoy-0")
    controls = tab.page.locator(".listen").element_handle()
    send("anchor")
    expect(picker).to_contain_text("anchor")
    expect(picker).to_have_value("buoy-0")
    assert controls.evaluate("element => element.isConnected")
