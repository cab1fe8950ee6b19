import csv
import io
import json
import re
import time

import msgpack
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from halocline.sonar.signatures.signature import ROW
from halocline.wire.findings import Evidence
from halocline.wire.maps import NeuroScaleMap
from halocline.wire.message import Unavailable
from halocline.wire.sounds import MOST_NAMES, signature_text
from halocline_services.stages.views.sound import to_wav
from tests.gateway.site import contact
from tests.rig import wait_until


def test_a_map_is_503_with_its_reason_then_json_or_msgpack_then_gone(site):
    path = "/api/sensors/mapped/maps/neuroscale"
    assert site.http.get(path).status_code == 404
    site.add_sensor("mapped")
    assert site.http.get(path).status_code == 503
    site.publish(Unavailable(sensor="mapped", picture="maps/neuroscale", unavailable="needs 8 s of data"))
    wait_until(lambda: site.http.get(path).json() == {"detail": "needs 8 s of data"})

    points = np.array([[1.5, np.nan, -2]], np.float32)
    fields = {"variance": np.ones(1), "novelty": np.ones(1), "novelty_threshold": 1, "dissimilarity": "kl"}
    picture = NeuroScaleMap(sensor="mapped", time=5, source="live", points=points, **fields)
    site.publish(picture)
    assert site.rig.get(path)["points"] == [[1.5, None, -2]]
    packed = msgpack.unpackb(site.http.get(path, headers={"Accept": "application/msgpack"}).content)
    assert packed["points"] == {"dtype": "float32", "shape": [1, 3], "data": points.tobytes()}

    site.publish_bytes(picture.topic, b"", retain=True)
    wait_until(lambda: site.http.get(path).status_code == 503)
    assert site.http.get("/api/sensors/mapped/maps/som").status_code == 404


def test_a_sensor_tells_its_counters_its_drops_and_its_warm_up(site):
    def warming_up():
        site.report("counted", warming_up="the floor needs 8 s")
        site.beat("ingest", "detect", frames_dropped={"counted": 3})
        site.add_sensor("counted", frames_lost=2, last_rejection="shape: too long")
        return [
            sensor for sensor in site.rig.get("/api/sensors") if sensor["reason"] == "the floor needs 8 s"
        ]

    (entry,) = wait_until(warming_up)
    assert (entry["kind"], entry["state"], entry["frames_lost"], entry["frames_dropped"]) == (
        "sonar",
        "warming_up",
        2,
        6,
    )
    families = text_string_to_metric_families(site.http.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["halocline_sensor_frames_lost_total", "counted"] == 2
    assert samples["halocline_service_up", "som"] == 0
    assert samples["halocline_service_cpu_seconds_total", "gateway"] > 0


def test_healthz_needs_every_service_and_names_the_one_that_fails(site):
    stages = ("ingest", "detect", "locate", "views", "neuroscale", "som")
    wait_until(lambda: site.beat(*stages) or site.rig.healthy())
    wait_until(
        lambda: site.beat("som", problem="no room") or "som: no room" in site.http.get("/healthz").text
    )
    assert not site.rig.healthy()
    assert site.http.get("/livez").status_code == 200
    assert not site.rig.get("/api/health")["healthy"]


def test_only_a_sensor_that_has_stopped_can_be_retired(site):
    site.beat("detect")
    site.raise_alarm("old")
    site.add_sensor("old")
    assert site.http.delete("/api/sensors/old").status_code == 409
    assert site.add_sensor("old", silent=True, idle_s=90)["reason"] == "no frame has been accepted for 90 s"
    assert site.ask("DELETE", "/api/sensors/old").json() == {}
    wait_until(lambda: site.http.get("/api/sensors/old").status_code == 404)
    assert site.rig.get("/api/alarms/history?sensor=old")[0]["event"] == "cleared"


def test_an_operator_acknowledges_shelves_and_notes_an_alarm(site):
    path = f"/api/alarms/{site.raise_alarm('worked')['id']}"
    note = '\0=HYPERLINK("x"),\x1b<b>\n'
    assert site.ask("POST", f"{path}/acknowledge").json()["acknowledged"]
    assert site.http.post(f"{path}/shelve", json={"seconds": 60}).json()["state"] == "shelved"
    assert site.http.post(f"{path}/unshelve").json()["shelved_until"] is None
    assert site.http.post(f"{path}/note", json={"text": note}).json()["notes"][0]["text"] == note
    events = [event["event"] for event in site.rig.get("/api/alarms/events?sensor=worked")]
    actions = [event for event in events if event not in ("updated", "stale")]
    assert actions == ["raised", "acknowledged", "shelved", "unshelved", "noted"]
    table = site.ask("GET", "/api/alarms/history.csv?sensor=worked").text
    assert next(csv.DictReader(io.StringIO(table)))["notes"] == '\'=HYPERLINK("x"), <b>'
    assert site.http.post("/api/alarms/nobody-1/acknowledge").status_code == 404


def test_the_csv_holds_every_page_of_the_history(site):
    site.pass_by("busy", 1005)
    table = site.ask("GET", "/api/alarms/history.csv?sensor=busy&kind=sonar_contact")
    rows = list(csv.DictReader(io.StringIO(table.content.decode("utf-8-sig"))))
    assert len({row["id"] for row in rows}) == len(rows) == 1005


def test_evidence_comes_as_sound_and_as_a_lofargram(site):
    finding = contact()
    path = f"/api/alarms/{site.raise_alarm('heard', finding)['id']}"
    assert site.ask("GET", f"{path}/evidence.wav").status_code == 404
    sound = np.random.default_rng(0).normal(size=5120) + np.sin(2 * np.pi * 90 * np.arange(5120) / 512)
    wav = to_wav(sound, 512)
    site.publish(Evidence(sensor="heard", key=finding.key, beam=7, time=time.time() - 10, wav=wav))
    picture = site.rig.get(f"{path}/evidence/lofargram")
    assert np.mean(picture["levels"], axis=0).argmax() * picture["bin_hz"] == 90
    assert site.ask("GET", f"{path}/evidence.wav").content == wav


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/api/sensors/a%2Bb/maps/som", None, 422, "path.id"),
        ("/api/sensors/abc%0A/maps/som", None, 422, "path.id"),
        ("/api/sensors/system", None, 404, "no sensor"),
        ("/api/sensors/a/bearing-time?after=nan", None, 422, "query.after"),
        (f"/api/alarms/events?after={2**64}", None, 422, "query.after"),
        ("/api/alarms/a/shelve", b'{"seconds": NaN}', 422, "body.seconds"),
        ("/api/alarms/a/note", rb'{"text": "\ud800"}', 422, "body.text"),
        ("/api/alarms/a/note", b"[" * 60_000, 400, "body"),
        ("/api/alarms/a/note", b" " * 70_000, 413, "Too Large"),
        ("/console/../service.py", None, 404, "Not Found"),
        ("/console/%2e%2e/service.py", None, 404, "Not Found"),
        ("/console/%00", None, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_with_its_cause(site, path, body, status, cause):
    answer = site.http.request(
        "POST" if body else "GET", path, content=body, headers={"Content-Type": "application/json"}
    )
    assert answer.status_code == status
    assert cause in answer.text


def test_a_wrong_method_is_told_all_the_right_ones(site):
    assert site.http.put("/api/session").headers["allow"] == "DELETE, GET, POST"


def test_the_reference_page_loads_nothing_from_elsewhere(site):
    links = re.findall(r'(?:src|href)="([^"]+)"', site.http.get("/docs").text)
    assert len(links) == 4
    for link in [*links, "console/plotly.min.js"]:
        assert link.startswith(("docs/", "console/"))  # relative, for a proxy's sub-path
        tag = site.http.head(link).headers["etag"]
        assert site.http.get(link, headers={"If-None-Match": tag}).status_code == 304
    assert "points" in site.rig.get("/openapi.json")["components"]["schemas"]["DissimilarityMap"]["required"]


def test_the_asyncapi_document_describes_the_public_topics_and_has_no_loose_reference(site):
    document = site.rig.get("/asyncapi.json")
    addresses = {channel["address"] for channel in document["channels"].values()}
    assert {
        "halocline/sonar/{sensor}/raw",
        "halocline/em/{sensor}/raw",
        "halocline/alarms/{sensor}",
    } < addresses
    references = set(re.findall(r'"\$ref": "#/components/schemas/(\w+)"', json.dumps(document)))
    assert {"SonarFrame", "EmBodyEvent"} < references <= set(document["components"]["schemas"])


def test_a_full_export_of_names_is_not_too_large_to_import(site):
    one = {
        "id": "a",
        "tonals_hz": [1234.56] * 28,
        "broadband": True,
        "signature": signature_text(np.zeros(ROW)),
    }
    export, path = {"names": [one] * MOST_NAMES}, "/api/sensors/nobody/names"
    assert site.http.post(path, json=export).status_code == 404  # it was read, and then the sensor was sought
    assert site.http.put(f"{path}/a", json=export).status_code == 413
