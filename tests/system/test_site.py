"""A running installation with two arrays, whose detectors' findings the tests play from geometry."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pynmea2
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from playwright.sync_api import expect
from websockets.sync.client import connect

from halocline.site.ais import ais_sentences
from tests.console.browser import CHROMIUM, PATIENCE_MS, Tab, chromium
from tests.rig import Rig, free_port, wait_until
from tests.site.drawn import EAST, PLANE, T0, WEST, DrawnBoat, as_findings, box, scans, site_toml

pytestmark = pytest.mark.xdist_group("site")

NAME = "<B>=A,B*$"
FERRY = DrawnBoat((-300, 700), (5, 0), (147, 294, 441), mmsi=257000001, turn=(100, 0, 0))
BOAT = DrawnBoat((300, 450), (-4, 1), (263, 526, 789), turn=(70, 0, 0))
BY_TCP, BY_MQTT = (DrawnBoat((east, 3000), (0, 0), mmsi=mmsi) for east, mmsi in ((3000, 11), (-3000, 12)))
PAST_S = 120


class SiteInbox(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def play(rig, receiver, stop):
    """The past in a rush, and then two seconds in each. Each ship's AIS takes another way in."""
    mqtt, udp = Client(CallbackAPIVersion.VERSION2), socket.socket(type=socket.SOCK_DGRAM)
    mqtt.connect("127.0.0.1", rig.mqtt_port)
    mqtt.loop_start()
    with receiver.accept()[0] as tcp, udp:
        tcp.sendall(b"!AIVDM,1,1,,A,broken,0*00\r\n")
        for second, heard in scans([WEST, EAST], [FERRY, BOAT], 3000):
            if second % 10 == 1:  # well ahead, so that the rush does not overtake it
                for at in range(1, 190, 10) if second == 1 else [second + 180]:
                    reports = FERRY.report(at)._replace(name=NAME), BY_TCP.report(at), BY_MQTT.report(at)
                    ferry, by_tcp, by_mqtt = (
                        "\r\n".join([*ais_sentences(one), ""]).encode() for one in reports
                    )
                    udp.sendto(ferry, ("127.0.0.1", rig.udp_port))
                    tcp.sendall(by_tcp)
                    mqtt.publish("boat/nmea", by_mqtt)
            if second == 1:
                wait_until(lambda: part(rig, "ais")["messages"] >= 19 * 6, what="AIS")
            for findings in map(as_findings, heard):
                mqtt.publish(findings.topic, findings.encode())
            if stop.wait(0.5 if second > PAST_S else 0.02):
                break
    mqtt.disconnect()
    mqtt.loop_stop()


def part(rig, name):
    return next(one for one in rig.get("/api/health")["services"] if one["name"] == name)


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    folder, stop = tmp_path_factory.mktemp("site"), threading.Event()
    webhook = HTTPServer(("127.0.0.1", 0), SiteInbox)
    with Rig(folder) as rig, socket.create_server(("127.0.0.1", 0)) as receiver, webhook:
        rig.udp_port, rig.nmea_port, rig.posts = free_port(), free_port(), []
        webhook.posts = rig.posts
        (folder / "zones.json").write_text(
            json.dumps(box(-100, 300, 100, 600, name="<i>pier</i>", dark=True))
        )
        (folder / "site.toml").write_text(
            f'zones = "zones.json"\nais_udp = {rig.udp_port}\nais_tcp = {receiver.getsockname()[1]}\n'
            f'ais_topic = "boat/#"\nnmea_tcp = {rig.nmea_port}\n'
            'nmea_sentences = ["tll", "ttm"]\nhome_assistant = true\n'
            f'webhook = "http://127.0.0.1:{webhook.server_port}/"\n{site_toml(WEST, EAST)}'
        )
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        rig.program = rig.up("--no-simulators", "--config", folder / "site.toml")
        player = threading.Thread(target=play, args=(rig, receiver, stop), daemon=True)
        player.start()
        wait_until(lambda: 5 < rig.get("/api/site/chart")["time"] - T0 - PAST_S < 3000, what="the present")
        yield rig
        stop.set()
        player.join()
        webhook.shutdown()


def tracks(rig):
    """The ferry's and the boat's."""
    return sorted(
        (one for one in rig.get("/api/alarms") if one["kind"] == "track"), key=lambda one: one["dark"]
    )


def near(boat, latitude_deg, longitude_deg):
    return PLANE.to_metres(latitude_deg, longitude_deg) == pytest.approx(boat.at(PAST_S), abs=30)


def test_ais_comes_by_udp_tcp_and_mqtt_and_a_bad_sentence_is_counted(harbour):
    chart = harbour.get("/api/site/chart")
    assert (sorted(chart["ships"]["mmsi"]), chart["ais"], chart["ais_dropped"]) == (
        [11, 12, FERRY.mmsi],
        "heard",
        1,
    )
    assert [(one["name"], one["dark"]) for one in tracks(harbour)] == [(NAME, False), (None, True)]


def test_the_listeners_are_on_loopback(harbour):
    sockets = psutil.Process(harbour.program.process.pid).children(recursive=True)
    bound = {one.laddr for process in sockets for one in process.net_connections() if not one.raddr}
    assert {("127.0.0.1", harbour.udp_port), ("127.0.0.1", harbour.nmea_port)} <= set(map(tuple, bound))


def test_tracks_are_geojson_over_rest_and_the_websocket(harbour):
    with connect(harbour.url.replace("http", "ws") + "/ws", proxy=None) as stream:
        stream.send(json.dumps({"subscribe": ["/api/site/tracks"]}))
        pushed = [json.loads(stream.recv(30))["data"] for _ in range(3)]
    assert pushed[0] != pushed[-1]
    for collection in harbour.get("/api/site/tracks"), pushed[-1]:
        by_dark = {
            one["properties"]["dark"]: one["geometry"]["coordinates"][::-1] for one in collection["features"]
        }
        assert (collection["type"], near(FERRY, *by_dark[False]), near(BOAT, *by_dark[True])) == (
            "FeatureCollection",
            True,
            True,
        )


def test_a_plotter_reads_the_tracks_as_nmea(harbour):
    with (
        socket.create_connection(("127.0.0.1", harbour.nmea_port), 30) as plotter,
        plotter.makefile("rb") as lines,
    ):
        raw = [lines.readline() for _ in range(4)]
    assert all(line.endswith(b"\r\n") and len(line) <= 82 for line in raw)
    parsed = [pynmea2.parse(line.decode(), check=True) for line in raw]
    places = {one.target_name[:4]: one for one in parsed if one.sentence_type == "TLL"}
    assert near(BOAT, places["DARK"].latitude, places["DARK"].longitude)
    assert near(FERRY, places[" B  "].latitude, places[" B  "].longitude)
    (dark,) = (one for one in parsed if one.sentence_type == "TTM" and one.name.startswith("DARK"))
    assert (float(dark.distance) * 1852, float(dark.bearing)) == (
        pytest.approx(735, abs=30),
        pytest.approx(45, abs=3),
    )


def test_home_assistant_finds_retained_entities_whose_values_are_in_the_summary(harbour):
    packets = harbour.subscribe("homeassistant/#", "halocline/summary/system").messages
    wait_until(lambda: len(packets) >= 9)
    retained = {one.topic: json.loads(one.payload) for one in packets if one.retain}
    summary = retained.pop("halocline/summary/system")
    assert [summary[key] for key in ("alarms", "tracks", "dark_vessels", "zone_breaches")] == [2, 2, 1, 1]
    assert summary["undecided_tracks"] == 0
    assert len({entity["unique_id"] for entity in retained.values()}) == 8
    for topic, entity in retained.items():
        assert (topic.split("/")[-1], entity["state_topic"]) == ("config", "halocline/summary/system")
        assert entity["value_template"].partition("value_json.")[2].split()[0] in summary


def test_the_webhook_hears_of_the_dark_boat_and_of_a_marked_test(harbour):
    command = harbour.halocline("test-alarm", "--wait", "100")
    assert command.process.wait(200) == 0, command.output()
    wait_until(lambda: any(post.get("test") and post["kind"] == "test_alarm" for post in harbour.posts))
    assert ["<i>pier</i>: dark"] in [
        post["rules_broken"] for post in harbour.posts if post["event"] == "escalated"
    ]


def test_a_past_chart_has_the_ferry_where_it_was(harbour):
    chart = harbour.get(f"/api/site/chart/past?time={T0 + 40}")["chart"]
    (ferry,) = (one for one in chart["tracks"] if one["mmsi"])
    assert T0 + 35 <= chart["time"] <= T0 + 40
    assert PLANE.to_metres(ferry["latitude_deg"], ferry["longitude_deg"]) == pytest.approx(
        FERRY.at(chart["time"] - T0), abs=20
    )
    assert harbour.http.get(f"/api/site/chart/past?time={T0 - 99}").status_code == 404


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_the_console_opens_on_the_chart_scrolls_back_and_acknowledges_a_vessel_whole(harbour):
    expect.set_options(timeout=PATIENCE_MS)
    _, boat = tracks(harbour)
    with chromium() as browser:
        tab = Tab(browser.new_context(viewport={"width": 1600, "height": 900}), f"{harbour.url}/")
        tab.open()
        picture, dark = tab.picture("Chart"), f"{boat['track_number']} DARK"
        wait_until(lambda: {dark, "west", "<i>pier</i>: no dark vessels"} <= set(picture.texts()))
        assert any(text.endswith(NAME) for text in picture.texts())
        assert tab.serious_faults() == []

        tab.page.get_by_role("button", name=f"Acknowledge Track {boat['track_number']}").click()
        acknowledged = lambda: {one["id"] for one in harbour.get("/api/alarms") if one["acknowledged"]}  # noqa: E731
        wait_until(lambda: acknowledged() == {boat["id"], *boat["contacts"]})

        back_s = (harbour.get("/api/site/chart")["time"] - T0 - 15) // 5 * 5
        tab.page.get_by_label("Time shown").fill(f"{-back_s:.0f}")
        expect(tab.panel("Chart")).to_contain_text("The past")
        wait_until(lambda: "west" in picture.texts() and dark not in picture.texts())
        tab.button("Now").click()
        wait_until(lambda: dark in picture.texts())
        assert tab.errors == []
