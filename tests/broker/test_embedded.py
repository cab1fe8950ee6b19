import socket

import psutil

from halocline_services.broker.embedded import MAX_BACKLOG_BYTES
from tests.rig import wait_until

CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"
SUBSCRIBE_TO_BULK = b"\x82\x09\x00\x01\x00\x04bulk\x00"


def test_a_client_gets_what_it_subscribed_to_once_and_in_order(rig):
    rig.start_broker()
    first = rig.subscribe("a/#")
    first.client.publish("a/kept", b"old", retain=True, qos=1).wait_for_publish()
    first.client.publish("b/kept", b"gone", retain=True, qos=1).wait_for_publish()
    first.client.publish("b/kept", b"", retain=True, qos=1).wait_for_publish()
    late, other = rig.subscribe("a/+"), rig.subscribe("b/#")
    for qos in (0, 1, 2):
        first.client.publish("a/new", bytes([qos]), qos=qos).wait_for_publish()
    first.client.publish("b/end", b"end", qos=1)
    wait_until(lambda: len(late.messages) == 4 and other.messages)
    assert [(one.payload, one.retain) for one in late.messages] == [
        (b"old", True),
        (b"\0", False),
        (b"\1", False),
        (b"\2", False),
    ]
    assert [one.payload for one in other.messages] == [b"end"]


def test_a_stalled_subscriber_costs_bounded_memory_and_holds_nobody_up(embedded_rig):
    broker = psutil.Process(embedded_rig.start_broker().process.pid)
    assert {link.laddr.ip for link in broker.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
    with socket.create_connection(("127.0.0.1", embedded_rig.mqtt_port)) as stalled:
        stalled.sendall(CONNECT + SUBSCRIBE_TO_BULK)
        assert stalled.recv(9, socket.MSG_WAITALL)[4] == 0x90
        awake, before = embedded_rig.subscribe("alarm"), broker.memory_info().rss
        for _ in range(300):
            awake.client.publish("bulk", bytes(2**20)).wait_for_publish()
        awake.client.publish("alarm", b"!", qos=1)
        wait_until(lambda: awake.messages)
        assert broker.memory_info().rss - before < 3 * MAX_BACKLOG_BYTES


def test_junk_and_oversized_packets_end_only_their_own_connection(embedded_rig):
    embedded_rig.start_broker()
    bystander = embedded_rig.subscribe("t")
    for junk in (
        b"POST / HTTP/1.1\r\n" + bytes(200),
        CONNECT + b"\x30\xff\xff\xff\x7f",
        CONNECT + b"\xf0\x00",
    ):
        with socket.create_connection(("127.0.0.1", embedded_rig.mqtt_port), timeout=20) as client:
            client.sendall(junk)
            assert len(client.makefile("rb").read()) <= 4
    bystander.client.publish("t", b"!")
    wait_until(lambda: bystander.messages)
    assert "Traceback" not in embedded_rig.broker.output()
