import threading

import paho.mqtt.publish
import pytest
from paho.mqtt.client import MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from damwatch.config.sources import Mqtt
from damwatch.ingest.broker import Connection
from damwatch.ingest.mqtt_inbox import Inbox, Message, published
from tests.servers import wait_until

PLAIN = b"\x32\x09\x00\x03a/b\x01\x02hi"


def test_packets_are_read_as_the_standard_lays_them_out():
    again, untracked = b"\x3b" + PLAIN[1:], b"\x30\x83\x01\x00\x01t" + b"x" * 128
    assert published(b"?" + PLAIN + again + untracked, 1, 9, five=False) == (
        [
            Message("a/b", b"hi", 258, 1, False, False),
            Message("a/b", b"hi", 258, 1, True, True),
            Message("t", b"x" * 128, 0, 0, False, False),
        ],
        157,
    )
    assert published(PLAIN * 3, 0, 2, five=False)[1] == 22


@pytest.mark.parametrize(
    "other",
    [
        *(PLAIN[:cut] for cut in range(len(PLAIN))),
        b"\xd0\x00" + PLAIN,  # the answer to a ping
        b"\x34" + PLAIN[1:],  # QoS 2
        PLAIN.replace(b"a/b", b"a\xffb"),
        PLAIN.replace(b"\x00\x03", b"\x00\x00"),
        PLAIN.replace(b"\x00\x03", b"\x00\x08") + PLAIN,  # a topic longer than its packet
        b"\x32\x80\x80\x01\x00\x01t\x00\x01" + b"x" * 20_000,
    ],
    ids=lambda data: data[:12].hex(),
)
def test_any_other_packet_is_left_to_paho(other):
    assert published(PLAIN + other, 0, 9, five=False)[1] == len(PLAIN)


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_a_mixed_backlog_comes_whole_in_order_and_once(mosquitto, protocol):
    mqtt, sizes = (
        Mqtt(port=mosquitto.port, topics=["#"], protocol=protocol),
        [0, 1, 118, 300, 20_000],
    )
    sent = [
        (f"dam/é{n % 7}", bytes([n % 256]) * sizes[n % 5 if n % 50 < 5 else 1]) for n in range(1500)
    ]
    properties = Properties(PacketTypes.PUBLISH)
    properties.ContentType = "text/plain"

    def received(until):
        with Connection(mqtt, "inbox", persistent=True) as connection:
            inbox, found, granted = Inbox(connection, lambda: None), [], []
            connection.client.on_subscribe = lambda *_: granted.append(True)

            def take(done):
                inbox.acknowledge(batch := inbox.take())
                found.extend(message[:2] for message in batch)
                return done()

            connection.open(threading.Event())
            wait_until(lambda: take(lambda: len(found) >= until))
            connection.client.subscribe("dam/#", 1)  # its answer follows the acknowledgements
            wait_until(lambda: take(lambda: granted))
            return found

    assert received(0) == []
    messages = [
        {"topic": topic, "payload": payload, "qos": 1}
        | ({"properties": properties} if n % 90 == 3 else {})
        for n, (topic, payload) in enumerate(sent)
    ]
    paho.mqtt.publish.multiple(messages, mosquitto.host, mosquitto.port, protocol=MQTTv5)
    assert received(len(sent)) == sent
    assert received(0) == []
