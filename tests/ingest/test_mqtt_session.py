"""Readings that the broker did not keep are reported, with their period."""

import subprocess
from datetime import UTC

import pytest

from damwatch import ingest
from damwatch.ingest.mqtt_session import PAUSE, SHOWN_FOR, Session
from damwatch.records import HOUR
from damwatch.store import Store
from tests.ingest.kit import NOW, running, settings, stored
from tests.servers import wait_until


def subscriber(folder, broker, now=NOW, **table):
    site = {"name": "Test dam", "timezone": "Europe/Berlin"}
    given = settings(folder, site=site, mqtt={"port": broker.port, "topics": ["dam/#"]} | table)
    (source,) = ingest.sources(given, lambda: None, lambda: now)
    return source


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_a_lost_session_gives_its_period_and_outlives_a_restart(tmp_path, mosquitto, protocol):
    for now in (NOW - HOUR, NOW):  # neither a first session nor a resumed one is a loss
        with running(subscriber(tmp_path, mosquitto, now, protocol=protocol)) as source:
            assert source.losses == {}
    mosquitto.stop()
    mosquitto.forget()
    mosquitto.start()
    for now in (NOW + 2 * HOUR, NOW + 3 * HOUR):
        with running(subscriber(tmp_path, mosquitto, now, protocol=protocol)) as source:
            period = "from 2025-01-15 13:00:00 CET to 2025-01-15 15:00:00 CET"
            assert period in source.losses["mqtt session"]


def test_later_losses_are_reported_together_once_the_first_is_over(tmp_path):
    with Store(tmp_path) as store:
        session = Session(store)
    for minute in range(4):
        session.connected(resumed=False, now=60.0 * minute)
    assert "00:00:00 UTC to 1970-01-01 00:01:00" in session.loss(0, UTC)
    assert session.loss(SHOWN_FOR, UTC) is session.loss(SHOWN_FOR + PAUSE - 1, UTC) is None
    assert "00:01:00 UTC to 1970-01-01 00:03:00" in session.loss(SHOWN_FOR + PAUSE, UTC)
    assert session.loss(2 * SHOWN_FOR + PAUSE, UTC) is session.loss(9 * SHOWN_FOR, UTC) is None


def test_a_broker_that_drops_its_queue_is_reported(tmp_path, mosquitto):
    mosquitto.settings += "\nsys_interval 1"
    mosquitto.settings += "\nmax_queued_bytes 1"  # per_listener_settings does so only from 2.0.12
    with running(subscriber(tmp_path, mosquitto.restart())):
        pass
    with running(subscriber(tmp_path, mosquitto, NOW + HOUR)) as source:
        assert "per_listener_settings" in wait_until(lambda: source.losses.get("mqtt queue"))
        assert "13:00:00 CET to 2025-01-15 14:00:00" in source.losses["mqtt session"]


@pytest.mark.parametrize("mended", [False, True])
def test_every_absence_from_such_a_broker_is_a_loss_until_it_is_mended(tmp_path, mended):
    with Store(tmp_path) as store:
        before = Session(store)
        before.connected(resumed=False, now=0.0)
        before.checked(queues=False)
        before.checked(queues=mended)
        before.save(store)
        session = Session(store)
    session.connected(resumed=True, now=60.0)
    assert (session.loss(0, UTC) is None) == mended


def test_the_check_spares_a_session_that_is_named_after_the_login(tmp_path, mosquitto):
    command = ["mosquitto_passwd", "-c", "-b", "passwords", "dam", "right"]
    subprocess.run(command, cwd=tmp_path, check=True)
    mosquitto.settings += f"\npassword_file {tmp_path}/passwords\nuse_username_as_clientid true"
    source = subscriber(tmp_path, mosquitto.restart(), username="dam", password="right")
    with running(source):
        wait_until(lambda: mosquitto.log.read_text().count(" as dam ") == 3)
        wait_until(lambda: source.problem is None)
    with running(subscriber(tmp_path, mosquitto, username="dam", password="right")) as source:
        assert (source.losses, stored(source.settings)) == ({}, [])
    assert " as dam (p2, c1" not in mosquitto.log.read_text()  # no clean start
