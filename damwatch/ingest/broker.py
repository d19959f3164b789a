"""One connection to an MQTT broker, driven by its caller's thread.

A connection is never reopened, so a message id from one can never be used on the next.
"""

import secrets
import select
import ssl
import threading
from contextlib import suppress
from io import BytesIO
from typing import Any, Self

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from damwatch.config.sources import Mqtt
from damwatch.ingest import tls
from damwatch.ingest.source import ServiceError, Stopped, digest, unless_stopped
from damwatch.store import Store

KEEPALIVE = 30  # seconds
WINDOW = 1000  # messages that may be unacknowledged
FOREVER = 0xFFFFFFFF


def client_id(mqtt: Mqtt, store: Store) -> str:
    """The same for the life of a state folder. Two clients of one id take each other's messages."""
    if mqtt.client_id:
        return mqtt.client_id
    if not store.cursor("mqtt client"):
        with store.transaction():
            store.set_cursor("mqtt client", store.cursor("mqtt client") or secrets.token_hex(8))
    return f"damwatch{digest(store.cursor('mqtt client'), str(store.state_dir))}"


class _ReadAhead:
    """Buffers the socket that paho opens, which paho gives no means to supply.

    paho reads a packet in three calls or more, and each system call gives up the GIL. Beside a busy
    thread, that makes a backlog several times slower.
    """

    def __init__(self) -> None:
        self.buffer = BytesIO()

    @property
    def unread(self) -> bool:
        return self.buffer.tell() < len(self.buffer.getvalue())

    def install(self, _client: Client, _: object, sock: Any) -> None:
        kind = type(sock)

        def recv(own: Any, size: int) -> bytes:
            if not self.unread:  # more than a TLS record, so none is left half read
                self.buffer = BytesIO(kind.recv(own, 2**16))
            return self.buffer.read(size)

        sock.__class__ = type(kind.__name__, (kind,), {"__slots__": (), "recv": recv})


class Connection:
    def __init__(self, mqtt: Mqtt, name: str, *, persistent: bool) -> None:
        self._mqtt, self._persistent = mqtt, persistent
        self._where = "the broker at {}:{}".format(*mqtt.address)
        self._answer: ReasonCode | None = None
        self._cause = ""
        self.resumed = False  # whether the broker still had the session
        self.receive_maximum = WINDOW  # of our messages that the broker takes unacknowledged
        five = mqtt.protocol == "5"
        self.client = Client(
            CallbackAPIVersion.VERSION2,
            name,
            clean_session=None if five else not persistent,
            protocol=MQTTv5 if five else MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        self.read_ahead = _ReadAhead()
        self.client.on_socket_open = self.read_ahead.install
        self.client.on_connect = self._on_connect
        self.client.on_disconnect = self._on_disconnect
        if mqtt.username:
            password = mqtt.password.get_secret_value() if mqtt.password else None
            self.client.username_pw_set(mqtt.username, password)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self.client.disconnect()

    def open(self, stop: threading.Event) -> None:
        unless_stopped(stop, self._connect)
        while self._answer is None:
            if stop.is_set():
                raise Stopped
            self.poll()

    def poll(self, timeout: float = 0.1) -> bool:
        """Read, send what is due, and say whether the broker spoke. A lost connection raises."""
        readable = False
        if sock := self.client.socket():
            if not (readable := self.read_ahead.unread):
                sending = [sock] if self.client.want_write() else []
                readable = bool(select.select([sock], sending, [], timeout)[0])
            self.client.loop_read()
            self.client.loop_write()
            self.client.loop_misc()
        if self._answer is not None and self._answer.is_failure:
            raise ServiceError(self._refusal(str(self._answer)))
        if not self.client.socket():
            raise ServiceError(self._loss())
        return readable

    def _connect(self) -> None:
        options: dict[str, Any] = {}
        if self._mqtt.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = FOREVER if self._persistent else 0
            properties.ReceiveMaximum = WINDOW
            options = {"clean_start": not self._persistent, "properties": properties}
        if self._mqtt.encrypted:
            self.client.tls_set_context(self._tls())
        try:
            self.client.connect(*self._mqtt.address, KEEPALIVE, **options)
        except ssl.SSLCertVerificationError as error:
            raise ServiceError(
                f"the certificate of {self._where} is not trusted: {error.verify_message};"
                " ca_file must hold the authority that signed it, and host the name that it bears"
            ) from None
        except (OSError, UnicodeError) as error:
            raise ServiceError(f"cannot reach {self._where}: {error}") from None

    def _tls(self) -> ssl.SSLContext:
        try:
            context = tls.context(self._mqtt.ca_file)
            if self._mqtt.cert_file:
                # With no password at all, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self._mqtt.cert_file, self._mqtt.key_file, password="")
        except OSError as error:
            raise ServiceError(f"ca_file, cert_file or key_file cannot be used: {error}") from None
        return context

    def _on_connect(
        self, _client: Client, _: object, flags: Any, answer: ReasonCode, properties: Any
    ) -> None:
        self._answer, self.resumed = answer, flags.session_present
        self.receive_maximum = getattr(properties, "ReceiveMaximum", WINDOW)  # paho ignores it

    def _on_disconnect(
        self, _client: Client, _: object, _f: Any, why: ReasonCode, *_p: Any
    ) -> None:
        self._cause = "" if str(why) == "Unspecified error" else f": {str(why).lower()}"

    def _refusal(self, answer: str) -> str:
        if answer in ("Not authorized", "Bad user name or password"):
            return (
                f"{self._where} refused the login ({answer.lower()}); check username and password"
            )
        return f"{self._where} refused the connection: {answer.lower()}"

    def _loss(self) -> str:
        if self._answer is not None:
            return f"the connection to {self._where} was lost{self._cause}"
        wanted = "another client certificate" if self._mqtt.encrypted else "TLS"
        return f"{self._where} did not answer the login; it may want {wanted}"
