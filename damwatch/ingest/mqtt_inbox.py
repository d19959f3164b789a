"""Takes messages from a connection, and acknowledges them, in batches.

paho spends longer on reading and acknowledging a message than damwatch does on storing it. So the
PUBLISH packets that follow one in a backlog are read here, and one write acknowledges a batch.
"""

import struct
from collections.abc import Callable, Iterable
from typing import NamedTuple

from paho.mqtt.client import PUBACK, PUBLISH, Client, MQTTMessage, MQTTv5

from damwatch.ingest import broker

MAX_BATCH_BYTES = 4_000_000
NO_TOPIC = "(a topic that is not UTF-8)"
_ACKNOWLEDGEMENT = struct.Struct("!BBH")


class Message(NamedTuple):
    topic: str
    payload: bytes
    mid: int
    qos: int
    dup: bool
    retain: bool


class Inbox:
    def __init__(self, connection: broker.Connection, on_heard: Callable[[], None]) -> None:
        self._connection, self._on_heard = connection, on_heard
        self._messages: list[Message] = []
        connection.client.on_message = self._on_message

    def take(self) -> list[Message]:
        """All that has come, up to a bound: one live message at once, a backlog in groups."""
        if not self._messages and self._connection.poll():
            self._on_heard()
        messages, seen, size = self._messages, 0, 0
        while seen < len(messages) < broker.WINDOW and size < MAX_BATCH_BYTES:
            seen, size = len(messages), size + sum(len(m.payload) for m in messages[seen:])
            self._connection.client.loop_read()
        self._messages = []
        return messages

    def acknowledge(self, messages: Iterable[Message]) -> None:
        client, packets = self._connection.client, []
        for message in messages:
            if message.qos == 1:
                packets.append(_ACKNOWLEDGEMENT.pack(PUBACK, 2, message.mid))
            else:
                client.ack(message.mid, message.qos)
        if packets:  # `ack` makes a system call for each
            client._packet_queue(PUBACK, b"".join(packets), 0, 1)

    def _on_message(self, client: Client, _: object, got: MQTTMessage) -> None:
        """paho has read to the end of a packet, so the next one starts the read-ahead buffer."""
        try:
            topic = got.topic
        except UnicodeDecodeError:
            topic = NO_TOPIC
        self._messages.append(
            Message(topic, bytes(got.payload), got.mid, got.qos, got.dup, got.retain)
        )
        buffer, room = self._connection.read_ahead.buffer, broker.WINDOW - len(self._messages)
        more, end = published(buffer.getvalue(), buffer.tell(), room, client.protocol == MQTTv5)
        self._messages += more
        buffer.seek(end)


def published(data: bytes, start: int, most: int, five: bool) -> tuple[list[Message], int]:
    """The messages from `start` on, and where they end (MQTT 3.1.1 and 5, section 3.3).

    It stops at any packet that is incomplete, of another kind, of QoS 2, longer than 16 kB, or has
    properties or an unusable topic. paho reads that one.
    """
    found: list[Message] = []
    while len(found) < most and start + 5 < len(data) and (flags := data[start] ^ PUBLISH) < 16:
        length, at, qos = data[start + 1], start + 2, flags >> 1 & 3
        if length > 127:
            length, at = length - 128 + 128 * data[at], at + 1
        named = at + 2 + (data[at] << 8 | data[at + 1])
        body, end = named + 2 * qos + five, at + length
        if qos > 1 or data[at - 1] > 127 or not at + 2 < named <= body <= end <= len(data):
            break
        if five and data[body - 1]:
            break
        try:
            topic = data[at + 2 : named].decode()
        except UnicodeDecodeError:
            break
        mid = data[named] << 8 | data[named + 1] if qos else 0
        found.append(Message(topic, data[body:end], mid, qos, flags > 7, flags & 1 > 0))
        start = end
    return found, start
