import json
import shutil
import sqlite3
import subprocess
import threading
from pathlib import Path

import pytest

from damwatch import ingest
from damwatch.ingest import broker
from damwatch.store import Store
from tests.ingest.kit import T0, plain, problem, rejected, running, settings, stored
from tests.servers import Mosquitto, Quotas, free_port, required, wait_until

protocols = pytest.mark.parametrize("protocol", ["3.1.1", "5"])


def subscriber(folder, port, on_stored=lambda: None, **table):
    given = settings(folder, mqtt={"port": port, "topics": ["dam/#"]} | table)
    (source,) = ingest.sources(given, on_stored)
    return source


def readings(numbers):
    return [json.dumps({"time": T0 + number, "value": number}) for number in numbers]


def values(source, at_least):
    return [reading.value for reading in stored(source.settings, at_least)]


@protocols
def test_bad_messages_are_kept_and_hold_up_no_good_one(tmp_path, mosquitto, protocol):
    woken = threading.Event()
    mosquitto.settings += "\nmax_inflight_messages 20"
    mosquitto.restart()
    with running(subscriber(tmp_path, mosquitto.port, woken.set, protocol=protocol)) as source:
        mosquitto.publish("dam/PL1", *['{"v":'] * 50, *readings([1]))
        assert plain(stored(source.settings, 1)) == [("PL1", T0 + 1, 1)]
        assert woken.wait(30)
    kept = rejected(source.settings)
    assert (len(kept), kept[0].origin, kept[0].content) == (50, "dam/PL1", '{"v":')


@protocols
def test_a_backlog_outlives_our_absence_and_the_brokers_restart(tmp_path, mosquitto, protocol):
    with running(subscriber(tmp_path, mosquitto.port, protocol=protocol)):
        pass
    mosquitto.publish("dam/PL1", *readings(range(2500)))  # Mosquitto's default would keep 1,000
    mosquitto.restart()
    with running(subscriber(tmp_path, mosquitto.port, protocol=protocol)) as source:
        assert values(source, 2500) == list(range(2500))


def test_topics_are_asked_for_and_given_up_eight_at_a_time(tmp_path, mosquitto):
    topics = [f"dam/{number}/#" for number in range(20)]
    with Quotas(mosquitto) as hosted:
        with running(subscriber(tmp_path, hosted.port, topics=topics)) as source:
            for number in (0, 19):
                mosquitto.publish(f"dam/{number}/PL1", *readings([number]))
            assert values(source, 2) == [0, 19]
        fewer = subscriber(tmp_path, hosted.port, topics=topics[:1])
        with running(fewer), Store(fewer.settings.site.state_dir) as store:
            wait_until(lambda: json.loads(store.cursor("mqtt topics")) == topics[:1])
    assert hosted.breaches == 0


@pytest.mark.parametrize("forgets", [False, True])
def test_it_subscribes_again_when_the_broker_is_back(tmp_path, mosquitto, forgets):
    with running(subscriber(tmp_path, mosquitto.port)) as source:
        mosquitto.stop()
        problem(source, f"cannot reach the broker at 127.0.0.1:{mosquitto.port}")
        if forgets:
            mosquitto.forget()
        mosquitto.start()
        wait_until(lambda: source.problem is None)
        mosquitto.publish("dam/PL1", *readings([7]))
        assert values(source, 1) == [7]
        assert list(source.losses) == ["mqtt session"] * forgets


def full_disk(*_, **__):
    raise sqlite3.OperationalError("database or disk is full")


def test_what_could_not_be_stored_is_not_acknowledged(tmp_path, mosquitto, monkeypatch):
    with monkeypatch.context() as patch, running(subscriber(tmp_path, mosquitto.port)) as source:
        patch.setattr(Store, "add", full_disk)
        mosquitto.publish("dam/PL1", "1", "2")
        problem(source, "disk is full")
    with running(subscriber(tmp_path, mosquitto.port)) as source:
        assert values(source, 2) == [1, 2]


def test_it_goes_on_when_there_is_room_again(tmp_path, mosquitto, monkeypatch):
    with running(subscriber(tmp_path, mosquitto.port)) as source:
        with monkeypatch.context() as patch:
            patch.setattr(Store, "add", full_disk)
            mosquitto.publish("dam/PL1", "1")
            problem(source, "disk is full")
        assert values(source, 1) == [1]
        wait_until(lambda: source.problem is None)


@protocols
def test_a_bare_number_that_comes_again_is_no_new_reading(
    tmp_path, mosquitto, monkeypatch, protocol
):
    with monkeypatch.context() as patch:
        patch.setattr(broker.Client, "ack", lambda *_: None)  # as if killed after the commit
        with running(subscriber(tmp_path, mosquitto.port, protocol=protocol)) as source:
            mosquitto.publish("dam/PL1", "5", "5")
            assert values(source, 2) == [5, 5]
    with running(subscriber(tmp_path, mosquitto.port, protocol=protocol)) as source:
        mosquitto.publish("dam/PL1", "5", "6")
        wait_until(lambda: 6 in values(source, 0))
        assert values(source, 0) == [5, 5, 5, 6]


def test_a_retained_bare_number_does_not_hide_silence(tmp_path, mosquitto):
    mosquitto.publish("dam/PL1", "5", retain=True)
    with running(subscriber(tmp_path, mosquitto.port)) as source:
        assert "retained" in rejected(source.settings, 1)[0].reason
        mosquitto.publish("dam/PL1", "6", retain=True)
        assert values(source, 1) == [6]


def test_a_topic_taken_out_of_the_settings_is_read_no_more(tmp_path, mosquitto):
    with running(subscriber(tmp_path, mosquitto.port, topics=["dam/#", "trial/#"])):
        pass
    with running(subscriber(tmp_path, mosquitto.port)) as source:
        with Store(source.settings.site.state_dir) as store:
            wait_until(lambda: "trial" not in store.cursor("mqtt topics"))
        mosquitto.publish("trial/PL1", "1")
        mosquitto.publish("dam/PL1", "2")
        assert values(source, 1) == [2]


def test_two_dams_of_one_name_do_not_take_each_others_messages(tmp_path, mosquitto):
    one, other = (subscriber(tmp_path / name, mosquitto.port) for name in "ab")
    with running(one), running(other):
        mosquitto.publish("dam/PL1", *readings(range(3)))
        assert values(one, 3) == values(other, 3) == [0, 1, 2]


def test_it_stops_while_there_is_no_broker(tmp_path):
    with running(subscriber(tmp_path, free_port()), healthy=False) as source:
        assert "Connection refused" in problem(source, "cannot reach")


@protocols
def test_a_wrong_password_is_stated_and_not_shown(tmp_path, protocol):
    server = required(Mosquitto)(tmp_path / "broker", f"password_file {tmp_path}/passwords")
    command = ["mosquitto_passwd", "-c", "-b", "passwords", "dam", "right"]
    subprocess.run(command, cwd=tmp_path, check=True)
    login = {"username": "dam", "protocol": protocol}
    with server:
        wrong = subscriber(tmp_path, server.port, password="hunter2", **login)
        with running(wrong, healthy=False):
            assert "hunter2" not in problem(wrong, "refused the login")
        with running(subscriber(tmp_path, server.port, password="right", **login)) as source:
            server.publish("dam/PL1", "1", auth={"username": "dam", "password": "right"})
            assert values(source, 1) == [1]


@protocols
def test_a_refused_subscription_is_stated(tmp_path, protocol):
    server = required(Mosquitto)
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)
    if not plugin:
        pytest.skip("Mosquitto's dynamic security plugin is not installed")
    (tmp_path / "rights.json").write_text('{"defaultACLAccess": {"subscribe": false}}')
    lines = f"allow_anonymous true\nplugin {plugin}\nplugin_opt_config_file {tmp_path}/rights.json"
    with server(tmp_path / "broker", lines) as strict:
        source = subscriber(tmp_path, strict.port, protocol=protocol)
        with running(source, healthy=False):
            assert problem(source, "refused") == 'the broker refused the subscription to "dam/#"'


def test_a_subscription_without_qos_1_is_stated(tmp_path, mosquitto):
    mosquitto.settings += "\nmax_qos 0"
    with running(subscriber(tmp_path, mosquitto.restart().port), healthy=False) as source:
        assert "dam/#" in problem(source, "only QoS 0")


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """An authority, and what it signed: for this machine, for another, and for a client."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("keys")
    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName="
    for name, more in {
        "ca": "-addext keyUsage=keyCertSign",
        "server": f"{signed}IP:127.0.0.1",
        "other": f"{signed}DNS:other.invalid",
        "client": f"{signed}DNS:client.invalid",
    }.items():
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
            f" -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def tls_broker(folder, keys, name="server", more=""):
    lines = f"cafile {keys}/ca.crt\ncertfile {keys}/{name}.crt\nkeyfile {keys}/{name}.key"
    return required(Mosquitto)(folder / "broker", f"allow_anonymous true\n{lines}\n{more}")


@protocols
def test_tls_with_a_client_certificate_carries_a_backlog(tmp_path, keys, protocol):
    ca, cert, key = (str(keys / name) for name in ("ca.crt", "client.crt", "client.key"))
    with tls_broker(tmp_path, keys, more="require_certificate true") as server:
        with running(subscriber(tmp_path, server.port, ca_file=ca), healthy=False) as source:
            problem(source, "client certificate")
        table = {"ca_file": ca, "cert_file": cert, "key_file": key, "protocol": protocol}
        with running(subscriber(tmp_path, server.port, **table)) as source:
            login = {"ca_certs": ca, "certfile": cert, "keyfile": key}
            server.publish("dam/PL1", *readings(range(200)), tls=login)
            assert values(source, 200) == list(range(200))


def test_an_authority_made_as_mosquittos_manual_says_is_trusted(tmp_path, keys):
    for command in (  # no key usage, and a name only in the subject
        "req -new -x509 -extensions v3_ca -nodes -subj /CN=ca -keyout ca.key -out ca.crt",
        "req -new -nodes -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    with tls_broker(tmp_path, tmp_path) as server:
        table = {"host": "localhost", "ca_file": tmp_path / "ca.crt"}
        with running(subscriber(tmp_path, server.port, **table), healthy=False) as source:
            wait_until(lambda: source.problem != "has not started yet")
            assert source.problem is None or "granted" in source.problem
        stranger = subscriber(tmp_path, server.port, host="localhost", ca_file=keys / "ca.crt")
        with running(stranger, healthy=False):
            assert "ca_file must hold" in problem(stranger, "is not trusted")


def test_a_certificate_of_an_unknown_authority_is_refused(tmp_path, keys):
    with tls_broker(tmp_path, keys) as server:
        with running(subscriber(tmp_path, server.port, tls=True), healthy=False) as source:
            problem(source, "is not trusted")
        with running(subscriber(tmp_path, server.port), healthy=False) as source:
            problem(source, "may want TLS")


def test_a_certificate_of_another_host_is_refused(tmp_path, keys):
    with tls_broker(tmp_path, keys, "other") as server:
        source = subscriber(tmp_path, server.port, ca_file=keys / "ca.crt")
        with running(source, healthy=False):
            assert "mismatch" in problem(source, "is not trusted")
