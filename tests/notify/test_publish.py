import json
import queue
import time
from contextlib import contextmanager
from math import nan

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from damwatch import ingest
from damwatch.notify.publish import publishers
from damwatch.records import Alarm, Event, Verdict
from damwatch.store import Store
from tests.ingest.kit import NOW, T0, problem, rejected, running, settings, stored
from tests.servers import Quotas, wait_until


def verdict(second=0, observed=20, instrument="PL1"):
    return Verdict(instrument, T0 + second, observed, 19.5, 18, 21, nan, nan, "good", None, 1)


def add(given, *verdicts, alarm=None):
    with Store(given.site.state_dir) as store:
        store.add_verdicts(verdicts)
        if alarm:
            store.add_event(Event("raised", alarm), now=NOW)


def alarm(instrument="PL1", message="PL1 is past its limit"):
    return Alarm("a1", instrument, "limit", "critical", T0, message, observed=20)


@contextmanager
def listening(broker):
    """A function that gives the next topic and message."""
    heard = queue.Queue()
    client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
    client.on_subscribe = lambda *_: heard.put(None)
    client.on_message = lambda _c, _u, m: heard.put((m.topic, json.loads(m.payload)))
    client.connect(broker.host, broker.port)
    client.subscribe("dam/out/#", 1)
    client.loop_start()
    try:
        heard.get(timeout=60)
        yield lambda: heard.get(timeout=60)
    finally:
        client.disconnect()
        client.loop_stop()


def over_mqtt(folder, broker, **table):
    return settings(folder, mqtt={"port": broker.port, "publish": "dam/out"} | table)


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_alarms_and_verdicts_are_published_as_json(tmp_path, mosquitto, protocol):
    given = over_mqtt(tmp_path, mosquitto, protocol=protocol)
    add(given, verdict(instrument="a/b#"), alarm=alarm())
    with listening(mosquitto) as hear, running(*publishers(given)):
        (alarm_topic, told), (verdict_topic, judged) = hear(), hear()
    assert (alarm_topic, told["id"], told["event"]) == ("dam/out/alarms/PL1", "a1", "raised")
    assert verdict_topic == "dam/out/verdicts/a%2Fb%23"
    assert (judged["time"], judged["forecast"]) == ("2024-03-12T06:00:00+00:00", None)


def test_publishing_goes_on_where_it_stopped(tmp_path, mosquitto):
    given = over_mqtt(tmp_path, mosquitto)
    add(given, *(verdict(n, n) for n in range(1200)))
    with listening(mosquitto) as hear:
        with running(*publishers(given)), Store(given.site.state_dir) as store:
            wait_until(lambda: store.cursor("mqtt output") == "1200 0")
        add(given, verdict(1200, 1200))
        with running(*publishers(given)):
            assert [hear()[1]["observed"] for _ in range(1201)] == list(range(1201))


def test_no_more_is_unacknowledged_than_the_brokers_receive_maximum(tmp_path, mosquitto):
    mosquitto.settings += "\nmax_inflight_messages 2"
    with Quotas(mosquitto.restart(), unacknowledged=2) as hosted, listening(mosquitto) as hear:
        given = over_mqtt(tmp_path, hosted, protocol="5")
        add(given, *(verdict(n, n) for n in range(30)))
        with running(*publishers(given)):
            assert [hear()[1]["observed"] for _ in range(30)] == list(range(30))
    assert hosted.breaches == 0


def test_what_came_while_the_broker_was_away_is_published_later(tmp_path, mosquitto):
    given = over_mqtt(tmp_path, mosquitto)
    with listening(mosquitto) as hear, running(*publishers(given)) as publisher:
        mosquitto.stop()
        add(given, verdict())
        problem(publisher, "cannot reach")
        mosquitto.start()
        assert hear()[1]["observed"] == 20


def test_a_broker_that_forbids_the_topic_is_a_problem_and_nothing_is_skipped(tmp_path, mosquitto):
    (tmp_path / "rights").write_text("topic read #\n")
    mosquitto.settings += f"\nacl_file {tmp_path}/rights"
    given = over_mqtt(tmp_path, mosquitto.restart(), protocol="5")
    add(given, verdict())
    with running(*publishers(given), healthy=False) as publisher:
        problem(publisher, "refused what was published")
    with Store(given.site.state_dir) as store:
        assert store.cursor("mqtt output") is None


def test_our_own_output_is_not_taken_for_input(tmp_path, mosquitto):
    given = over_mqtt(tmp_path, mosquitto, topics=["dam/#"])
    with running(*ingest.sources(given, lambda: None)), listening(mosquitto) as hear:
        add(given, verdict())
        with running(*publishers(given)):
            hear()
        mosquitto.publish("dam/PL1", "7")
        assert [reading.value for reading in stored(given, 1)] == [7]
    assert rejected(given) == []


def into_influxdb(folder, server, write="out"):
    return settings(folder, influxdb={"url": server.url, "database": "dam", "write": write})


def rows(server, measurement, count):
    def found():
        return server.query(f'SELECT * FROM "{measurement}"', "dam")

    wait_until(lambda: len(found()) >= count)
    return found()


def test_20_and_then_20_1_are_both_floats(tmp_path, influxdb):
    given = into_influxdb(tmp_path, influxdb)
    with running(*publishers(given)):
        add(given, verdict(0, 20))
        rows(influxdb, "out", 1)
        add(given, verdict(1, 20.1), verdict(2, nan))
        found = rows(influxdb, "out", 3)
    assert [row["observed"] for row in found] == [20, 20.1, None]
    assert (found[0]["time"], found[0]["residual"]) == (T0 * 1000, 0.5)
    kinds = {row["fieldKey"]: row["fieldType"] for row in influxdb.query("SHOW FIELD KEYS", "dam")}
    assert kinds["observed"] == kinds["lower"] == "float"


def test_names_and_messages_stay_text_in_the_line_protocol(tmp_path, influxdb):
    given, name = into_influxdb(tmp_path, influxdb, "my out,x"), 'a b,c=d "é"'
    message = 'it said "x=1"\\\nout observed=9'
    add(
        given, verdict(instrument=name), verdict(1, instrument="a\nb\\"), alarm=alarm(name, message)
    )
    with running(*publishers(given)):
        assert [row["instrument"] for row in rows(influxdb, "my out,x", 2)] == [name, "a b/"]
    (told,) = rows(influxdb, "my out,x_alarms", 1)
    assert (told["message"], told["event"]) == (message.replace("\n", " ") + ".", "raised")


def test_an_outage_of_influxdb_loses_nothing(tmp_path, influxdb):
    given = into_influxdb(tmp_path, influxdb)
    with running(*publishers(given)) as publisher:
        influxdb.stop()
        add(given, verdict())
        problem(publisher, "cannot reach InfluxDB")
        assert rows(influxdb.start(), "out", 1)[0]["observed"] == 20


def test_verdicts_older_than_the_retention_do_not_hold_up_later_ones(tmp_path, influxdb):
    influxdb.query("ALTER RETENTION POLICY autogen ON dam DURATION 1d SHARD DURATION 1h")
    given = into_influxdb(tmp_path, influxdb)
    add(given, verdict(), verdict(time.time() - T0, 7))
    with running(*publishers(given)), Store(given.site.state_dir) as store:
        assert store.cursor("influxdb output") == "2 0"
    assert [row["observed"] for row in rows(influxdb, "out", 1)] == [7]
