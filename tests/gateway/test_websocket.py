import json
import socket
from contextlib import ExitStack

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosedError

from halocline.wire.maps import NeuroScaleMap
from halocline_services.gateway.subscriptions import MAX_CLIENTS, MAX_REQUEST_BYTES, MAX_SUBSCRIPTIONS
from tests.gateway.site import receive, receive_answer, receive_until


def cloud(sensor, time, points=1):
    fields = {"variance": np.ones(1), "novelty": np.ones(1), "novelty_threshold": 1, "dissimilarity": "kl"}
    return NeuroScaleMap(sensor=sensor, time=time, source="live", points=np.ones((points, 3)), **fields)


def newest_sequence(site):
    return site.rig.get("/api/alarms/log")["newest_sequence"]


@pytest.mark.parametrize("encoding", ["json", "msgpack"])
def test_a_subscriber_gets_the_current_value_and_then_each_change(site, encoding):
    path = f"/api/sensors/{encoding}/maps/neuroscale"
    site.publish(cloud(encoding, 1))
    site.rig.get(path)
    with site.listen(path, query=f"?format={encoding}") as client:
        assert "Sec-WebSocket-Extensions" not in client.response.headers
        for time in (1, 2, 3):
            message = receive(client)
            assert (set(message), message["path"], message["data"]["time"]) == ({"path", "data"}, path, time)
            site.publish(cloud(encoding, time + 1))


def test_a_subscription_outlasts_a_sensor_that_is_not_there_yet_and_ends_on_request(site):
    path = "/api/sensors/late/maps/neuroscale"
    with site.listen(path) as client:
        assert receive(client) == {
            "path": path,
            "data": None,
            "status": 404,
            "detail": "there is no sensor 'late'",
        }
        site.publish(cloud("late", 1))
        assert receive(client)["data"]["time"] == 1
        client.send(json.dumps({"unsubscribe": [path], "subscribe": ["/api/health"]}))
        receive(client)
        site.publish(cloud("late", 2))
        assert [receive(client)["path"] for _ in range(2)] == ["/api/health"] * 2


def test_a_bad_request_is_answered_and_the_socket_stays_open(site):
    paths = ["/metrics", "/api/nothing", "/api/alarms/history.csv", "/api/alarms?sensor=+", "/api/\0é?é=%"]
    with site.listen(*paths) as client:
        assert [receive(client)["status"] for _ in paths] == [404, 404, 404, 422, 404]
        for nonsense in (
            "",
            "[]",
            b"\xff",
            '{"subscribe": "/api/alarms"}',
            '{"subscribe": ["\\ud800"]}',
            "[" * 9999,
        ):
            client.send(nonsense)
            assert receive(client)["status"] == 422
        client.send(json.dumps({"subscribe": ["/api/alarms"]}))
        assert isinstance(receive_answer(client)["data"], list)


def test_subscriptions_and_requests_are_limited(site):
    with site.listen(*(f"/api/sensors/s{number}" for number in range(MAX_SUBSCRIPTIONS))) as client:
        client.send(json.dumps({"subscribe": ["/api/health"]}))
        assert receive_until(client, lambda message: message["path"] == "/api/health")["status"] == 429
    with site.listen() as client:
        client.send(" " * (MAX_REQUEST_BYTES + 1))
        with pytest.raises(ConnectionClosedError, match="1009"):
            receive_until(client, lambda message: False)


def test_a_client_past_the_limit_is_told_to_try_later(site):
    def crowd(stack):
        for _ in range(MAX_CLIENTS + 1):
            receive(stack.enter_context(site.listen("/api/sensors/nobody")))

    with ExitStack() as stack:
        with pytest.raises(ConnectionClosedError, match="1013"):
            crowd(stack)
        assert site.http.get("/livez").status_code == 200


def test_alarm_events_are_caught_up_and_then_followed_without_a_gap(site):
    site.pass_by("early", 5)
    start = newest_sequence(site) - 8
    with (
        site.listen(f"/api/alarms/events?after={start}&limit=3") as client,
        site.listen("/api/alarms/events?sensor=new") as fresh,
    ):
        assert receive_answer(fresh)["data"] == []
        site.pass_by("new", 2)
        assert [event["event"] for event in receive_answer(fresh)["data"]] == ["raised", "cleared"] * 2
        sequences = []
        while len(sequences) < 12:
            sequences += [event["sequence"] for event in receive_answer(client)["data"]]
    assert sequences == list(range(start + 1, start + 1 + len(sequences)))


def test_a_cursor_from_a_wiped_history_is_told_so_and_starts_over(site):
    site.pass_by("wiped", 1)
    with site.listen("/api/alarms/events?after=999999999&limit=1") as client:
        assert receive_answer(client)["status"] == 410
        assert receive_answer(client)["data"][0]["sequence"] == 1


def test_a_stalled_client_delays_nobody_and_skips_maps_but_no_alarm_event(site):
    path, start = "/api/sensors/big/maps/neuroscale", newest_sequence(site)
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    narrow.connect(("127.0.0.1", site.rig.http_port))
    stalling = {"query": "?format=msgpack", "sock": narrow, "max_queue": 1}
    with (
        site.listen(path, f"/api/alarms/events?after={start}", **stalling) as stalled,
        site.listen(path, query="?format=msgpack") as lively,
    ):
        for time in range(1, 31):
            site.publish(cloud("big", time, points=20_000))
            site.pass_by("big", 1)
            receive_until(
                lively, lambda message, time=time: message["data"] and message["data"]["time"] == time
            )
        times, events = [], []
        while 30 not in times or sum(event["sensor"] == "big" for event in events) < 60:
            data = receive(stalled)["data"] or []
            times += [data["time"]] if isinstance(data, dict) else []
            events += data if isinstance(data, list) else []
    assert len(times) < 25
    assert [event["sequence"] for event in events] == list(range(start + 1, start + 1 + len(events)))
