"""What readers of a real InfluxDB and a real broker are left with, once the record is mended."""

import json

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from damwatch.cli import main
from damwatch.records import DAY, Status, iso
from tests.daemon.conftest import TRAINED
from tests.running import Service
from tests.servers import wait_until
from tests.sites import shifted

NAME = "PL13-1"


@pytest.fixture
def heard(mosquitto):
    messages, granted = [], []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _, message: messages.append(json.loads(message.payload))
    client.on_subscribe = lambda *_: granted.append(True)
    client.connect(mosquitto.host, mosquitto.port)
    client.subscribe(f"out/+/{NAME}", 1)
    client.loop_start()
    wait_until(lambda: granted)
    yield messages
    client.disconnect()
    client.loop_stop()


def test_an_overwritten_point_and_a_voided_period_reach_every_reader(
    site, simulation, influxdb, mosquitto, heard
):
    def write(readings):
        influxdb.write("dam", [f"raw {r.channel}={r.value} {r.time:.0f}" for r in readings])

    def mend(*words):
        assert main([*words, "--reason", "a test", "--yes", "--config", str(site.config)]) == 0

    def views():
        """The readings that count: in the store, in InfluxDB and over MQTT."""
        points = influxdb.query(f"SELECT * FROM out WHERE instrument = '{NAME}' {since}", "dam")
        last = {m["time"]: m for m in heard.copy() if "quality" in m and m["time"] > iso(TRAINED)}
        return (
            {iso(v.time): v.observed for v in store.verdicts(NAME, TRAINED + 1)},
            {iso(p["time"] / 1000): p["observed"] for p in points if p["quality"] != "void"},
            {time: m["observed"] for time, m in last.items() if m["quality"] != "void"},
        )

    def agreed(condition):
        return wait_until(lambda: (v := views())[0] == v[1] == v[2] and condition(v[0]), 120)

    def events():
        query = f"SELECT * FROM out_alarms WHERE instrument = '{NAME}' {since}"
        return [point for point in influxdb.query(query, "dam") if point["event"] != "updated"]

    since, readings = f"AND time > {TRAINED:.0f}s", simulation.readings(TRAINED, TRAINED + 20 * DAY)
    for day, step in ((10, 10.0), (13, 20.0), (16, 60.0)):
        readings = shifted(readings, NAME, TRAINED + day * DAY, TRAINED + 99 * DAY, step)
    own = [r for r in readings if r.channel == NAME and r.time > TRAINED]
    table = 'database = "dam", measurement = "raw", write = "out", poll_every = "100ms"'
    site.configure(
        f'influxdb = {{ url = "{influxdb.url}", {table} }}\n'
        f'mqtt = {{ port = {mosquitto.port}, publish = "out" }}'
    )
    with Service(site.config) as service, site.store() as store:
        service.wait_healthy()
        write(readings)
        agreed(lambda counting: len(counting) == len(own))
        wait_until(lambda: [each["event"] for each in events()].count("escalated") >= 2)

        better = own[2]._replace(value=own[2].value + 0.125)
        write([better])
        wait_until(
            lambda: any(r.status == Status.CONFLICT for r in store.readings(NAME, everything=True))
        )
        mend("accept", NAME)
        agreed(lambda counting: counting[iso(better.time)] == better.value)

        mend("void", NAME, "--from", iso(TRAINED + 10 * DAY), "--to", iso(own[-1].time))
        agreed(lambda counting: max(counting) < iso(TRAINED + 10 * DAY))
        wait_until(lambda: events()[-1]["withdrawn"])
        wait_until(lambda: any(m.get("withdrawn") for m in heard))
    moved = [e for e in events() if e["id"] == events()[-1]["id"]]
    told = [m["event"] for m in heard if m.get("id") == moved[0]["id"] and m["event"] != "updated"]
    assert [each["event"] for each in moved] == told
    assert len({each["time"] for each in moved[:-1]}) == len(moved) - 1
