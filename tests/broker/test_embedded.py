import socket
from contextlib import suppress

import paho.mqtt.client as mqtt
import psutil
import pytest

from halocline_services.broker.embedded import MAX_BACKLOG_BYTES
from halocline_services.broker.filters import MAX_SUBSCRIPTIONS, Filters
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


class Raw:
    """A client that sends exactly these bytes."""

    def __init__(self, rig, name=b"", flags=2, will=b""):
        self.socket = socket.create_connection(("127.0.0.1", rig.mqtt_port), timeout=60)
        self.send(0x10, b"\0\4MQTT\4" + bytes([flags, 0, 0]) + text(name) + will)
        self.answer = self.read()

    def send(self, kind, body=b""):
        self.socket.sendall(bytes([kind, len(body)]) + body)

    def read(self):
        """The next packet's kind and body; None once the broker has hung up."""
        with suppress(ConnectionResetError):
            if head := self.socket.recv(2, socket.MSG_WAITALL):
                return head[0], self.socket.recv(head[1], socket.MSG_WAITALL) if head[1] else b""
        return None

    def subscribe(self, topic):
        self.send(0x82, b"\0\1" + text(topic) + b"\0")
        return self.read()[1][2]

    def heard(self):
        """The last byte of each message so far."""
        self.send(0xC0)
        return bytes(body[-1] for kind, body in iter(self.read, (0xD0, b"")) if kind >> 4 == 3)


def text(content):
    return len(content).to_bytes(2) + content


def test_both_brokers_follow_the_standard(rig):
    rig.start_broker()
    sender, listener = Raw(rig), Raw(rig, b"twin")
    assert {listener.subscribe(b"t") for _ in range(MAX_SUBSCRIPTIONS + 1)} == {0}

    for kind, payload in ((0x34, b"a"), (0x3C, b"a"), (0x62, None), (0x34, b"b"), (0x62, None)):
        sender.send(kind, text(b"t") + b"\0\7" + payload if payload else b"\0\7")
        sender.read()
    assert listener.heard() == b"ab"  # a QoS 2 message that is repeated goes on once

    twin = Raw(rig, b"twin")
    assert listener.read() is None

    sender.send(0x31, text(b"jobs") + b"r")
    sender.heard()
    workers = [Raw(rig), Raw(rig)]
    for worker in workers:
        worker.subscribe(b"$share/group/jobs")
    for job in b"1234":
        sender.send(0x30, text(b"jobs") + bytes([job]))
    sender.heard()
    retained = b"r" if rig.broker_kind == "mosquitto" else b""  # which the standard does not send to a group
    assert sorted(worker.heard().removeprefix(retained) for worker in workers) == [b"13", b"24"]

    twin.subscribe(b"will")
    polite = Raw(rig, flags=6, will=text(b"will") + text(b"p"))
    polite.send(0xE0)
    assert polite.read() is None
    Raw(rig, flags=6, will=text(b"will") + text(b"!")).socket.close()
    assert twin.read() == (0x30, text(b"will") + b"!")

    assert Raw(rig, flags=0).answer == (0x20, b"\0\2")  # a session that lasts needs a name
    sender.send(0x30, text(b"a/#") + b"x")
    assert sender.read() is None


@pytest.mark.parametrize("subscription", ["", "a/#/b", "a+", "$share/group", "$share//a", "$share/g/"])
def test_a_malformed_subscription_is_refused(subscription):
    assert not Filters().add(subscription, 0)


def test_an_mqtt_5_client_is_refused_at_once_with_the_cause(embedded_rig):
    embedded_rig.start_broker()
    client, answers = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5), []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(str(reason))
    wishes = mqtt.Properties(mqtt.PacketTypes.CONNECT)
    wishes.ReceiveMaximum = 20
    client.connect("127.0.0.1", embedded_rig.mqtt_port, properties=wishes)
    wait_until(lambda: client.loop(0.1) is not None and answers)
    assert answers == ["Unsupported protocol version"]
