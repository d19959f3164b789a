import json
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from damwatch.config.sources import Mqtt
from damwatch.ingest.horizon import Horizon
from damwatch.ingest.messages import Decoder
from damwatch.records import DAY, HOUR
from tests.ingest.kit import CHANNELS, NOW, SAMPLES, T0, at, plain, real_sample

TIME = "2024-03-12T06:00:00Z"
BOTH = [("PL1", T0, 12.31), ("reservoir", T0, 1851.2)]


def decoder(channels=CHANNELS, zone=UTC, **table):
    own = Decoder(Mqtt(topics=["#"], **table), channels, zone)

    def decode(message, topic="dam/PL1", now=NOW, newest=None, retained=False):
        text = message if isinstance(message, str | bytes) else json.dumps(message)
        payload = text.encode() if isinstance(text, str) else text
        found = own.decode(topic, payload, Horizon(now, newest), retained=retained)
        return plain(found.readings), [reject.reason for reject in found.rejects]

    return decode


@pytest.mark.parametrize(
    "name",
    [
        "campbell-geojson.json", "chirpstack.json", "epoch-milliseconds.json", "flat.json",
        "line-protocol.txt", "senml.json", "things-stack.json",
    ],
)  # fmt: skip
def test_each_sample_needs_no_setting(name):
    assert decoder()((SAMPLES / "formats" / name).read_bytes(), "any/up") == (BOTH, [])


def test_a_real_csijson_message_gives_each_of_its_records(shared):
    decode = decoder(routes=[{"topic": "cs/#", "fields": {"PanelT": "air"}}], timezone="-05:00")
    found = decode(real_sample(shared, "real-cr6-csijson.json").read_bytes(), "cs/v1/data")
    first = at("2023-02-16T23:53")
    assert found == ([("air", first, 22.37), ("air", first - 5, 20.32)], [])


@pytest.mark.parametrize(
    "message",
    [
        {"time": TIME, "value": 12.31},
        {"Timestamp": T0, "Value": "12.31", "unit": "mm"},
        {"ts": str(int(T0 * 1000)), "pl1": "12,31", "battery": [1, {"low": True}]},
        {"time": "2024-03-12 07:00+01:00", "PL1": 12.31, "air": ""},
        {"time": TIME, "channel": "PL1", "value": 12.31},
        [{"time": TIME, "PL1": 12.31}],
        {"UtcTime": TIME, "PL1": 12.31, "installed": "2020-01-01", "serial": 1234567890},
        {"epochMs": T0 * 1000, "uptime": 86400, "PL1": 12.31},
        {"date": "2024-03-12", "time": "06:00:00", "PL1": 12.31},
        {"Datum": "2024/03/12", "Uhrzeit": "07:00", "tz": "CET", "PL1": 12.31},
        {"date": "2024-03-12", "hour": "06:00", "PL1": 12.31, "air": "n/a"},
        {"time": "2024-03-12 01:00 EST", "PL1": 12.31, "quality": "Uncertain"},
        {"time": TIME, "PL1": 12.31, "modem": "error", "PL10_status": "Bad"},
        {"ts": T0 * 1000, "values": {"PL1": 12.31}},
        [{"ts": T0 * 1000, "values": {"PL1": 12.31}}],
        [{"bn": "urn:dev:ow:10e2:", "bt": T0 + 60, "bv": 12}, {"n": "PL1", "t": -60, "v": 0.31}],
        {"head": {"fields": [{"name": "PL1"}]}, "data": [{"time": TIME, "vals": [12.31]}]},
        {"properties": {"observationNames": ["PL1"], "observations": {TIME: [12.31]}}},
        {"uplink_message": {"decoded_payload": {"PL1": 12.31, "time": TIME}, "received_at": NOW}},
        {"deviceInfo": {}, "time": TIME, "object": {"PL1": 12.31}},
        f'a\\ b,site=x\\,y note="say \\"a=b, c\\"",PL1=12.31 {T0:.0f}000000000\n# end\n',
        f"plumb,station=PL1 value=12.31 {T0:.0f}",
        f'\ufeff{{"time": {T0}, "PL1": 12.31}}\0',
    ],
)
def test_each_layout_gives_the_same_reading(message):
    assert decoder()(message) == (BOTH[:1], [])


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        ("12.1", 12.1), (" +12\r\n", 12), ("-99999", -99999), ('"NAN"', "nan"), ("NAN", "nan"),
        ("null", "nan"), ("-INF", "nan"), ('{"value": null}', "nan"), ('{"PL1": NaN}', "nan"),
        ("m PL1=12i", 12), ('{"PL1": 1' + "0" * 5000 + "}", "nan"), ('[{"n":"PL1","v":1}]', 1),
    ],
)  # fmt: skip
def test_a_value_with_no_time_takes_the_time_of_receipt(payload, value):
    assert decoder()(payload) == ([("PL1", NOW, value)], [])


@pytest.mark.parametrize(
    "message",
    [
        f'{{"time": "{TIME}", "PL1": nan, "note": "nan inf", "reservoir": 1851.2}}',
        f'{{"time": "{TIME}", "PL1": -INF, "reservoir": 1851.2}}',
        {"time": TIME, "PL1": 0, "PL1_valid": False, "flag": False, "reservoir": 1851.2},
        {"time": TIME, "PL1": "OverRange", "reservoir": 1851.2},
        {"time": TIME, "PL1": 0, "PL1Quality": "BadSensorFailure", "reservoir": 1851.2},
        [
            {"time": TIME, "channel": "PL1", "value": 0, "quality": "Bad"},
            {"time": TIME, "channel": "reservoir", "value": 1851.2, "quality": "Good"},
        ],
        f"dam,quality=bad PL1=0 {T0:.0f}\ndam reservoir=1851.2 {T0:.0f}",
    ],
)
def test_a_value_that_failed_is_invalid_and_the_others_count(message):
    assert decoder()(message) == ([("PL1", T0, "nan"), BOTH[1]], [])


def test_of_two_unnamed_times_neither_is_taken():
    assert decoder()({"booted": TIME, "sent": TIME, "PL1": 1}) == ([("PL1", NOW, 1)], [])


def test_a_burst_of_bare_numbers_keeps_its_order_and_a_clock_that_steps_back_is_followed():
    decode = decoder()
    times = [decode("1", now=now)[0][0][1] for now in (NOW, NOW, NOW, NOW - HOUR)]
    assert times == [NOW, NOW + 0.001, NOW + 0.002, NOW - HOUR]


def test_a_retained_message_counts_only_if_it_has_a_time():
    assert decoder()({"time": TIME, "value": 12.31}, retained=True) == (BOTH[:1], [])
    readings, (reason,) = decoder()("12.31", retained=True)
    assert (readings, "age is unknown" in reason) == ([], True)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ('{"v":', "not valid JSON"),
        ("", "empty"),
        (b"\xff\xfe", "not UTF-8"),
        ("twelve", '"twelve" is not a number'),
        ("1,234", "not a number"),
        ("a = b", "not JSON, a number or line protocol"),
        ({"value": True}, "not a number"),
        ({"PL1": {"x": 1}}, "not a number"),
        ({"time": TIME, "PL9": 1}, 'nothing in it is a channel; it names "PL9"'),
        ({"time": None, "value": 1}, "no time"),
        ({"time": "01/02/2024", "value": 1}, "not a time"),
        ({"time": "2099-01-01", "value": 1}, "ahead"),
        ({"time": 1e300, "value": 1}, "not a time"),
        ('{"time": NaN, "value": 1}', "not a time"),
        ({"time": -1e300, "value": 1}, "before 1900"),
        ({"time": 86, "value": 1}, "reset"),
        ([1, 2], "not objects"),
        ([{"n": "PL1", "v": 1, "x_": 1}], "later version"),
        ({"head": {"fields": [{"name": "PL1"}]}, "data": [{"vals": [1, 2]}]}, "one value for each"),
        ({"uplink_message": {"frm_payload": "AA=="}}, "no decoded payload"),
        pytest.param("[" * 33 + "]" * 33, "nested more than 32", id="deep"),
        pytest.param("[" * 200_000, "nested more than 32", id="very deep"),
        pytest.param([{"bn": "a" * 1001, "v": 1}], "longer than the limit", id="long name"),
        pytest.param(" " * 1_000_000 + "1", "limit of 1 MB", id="large"),
    ],
)
def test_bad_input_is_a_reject_with_its_reason(message, reason):
    readings, (given,) = decoder()(message)
    assert not readings
    assert reason in given


def test_a_bad_value_does_not_take_the_good_ones_with_it():
    found = decoder()({"time": TIME, "PL1": 12.31, "air": "hot", "reservoir": 1851.2})
    assert found == (BOTH, ['air: "hot" is not a number'])


@pytest.mark.parametrize("time", ["2025-01-16T13:00", "2000-01-01T00:05"])
def test_a_misdated_message_gives_its_reading_of_each_channel_in_a_reject(time):
    payload = json.dumps({"time": time, "PL1": 90, "reservoir": 1851.2, "air": "hot"}).encode()
    found = Decoder(Mqtt(topics=["#"]), CHANNELS, UTC).decode("dam", payload, Horizon(NOW, T0))
    kept = [reject.misdated and reject.misdated[:3] for reject in found.rejects]
    assert (found.readings, kept) == (
        [],
        [("PL1", at(time), 90), ("reservoir", at(time), 1851.2), None],
    )


def test_a_clock_chips_first_day_is_a_reset_only_beside_much_newer_readings():
    message = {"time": "2000-01-01T00:05:00", "value": 1}
    assert "reset" in decoder()(message, newest=NOW)[1][0]
    assert decoder()(message, newest=at("1999-12-31"))[0]


def test_good_readings_are_not_refused_when_our_own_clock_steps_back():
    found = decoder()({"time": TIME, "value": 12.31}, now=at("2019-02-14"), newest=T0 - DAY)
    assert found == (BOTH[:1], [])


@pytest.mark.parametrize("live", [True, False])
def test_the_order_of_messages_settles_a_repeated_hour(live):
    decode, start = decoder(zone=ZoneInfo("Europe/Rome")), at("2024-10-27")
    for step, wall in enumerate(["02:00", "02:30", "02:00", "02:30", "03:00"]):
        time = start + step * HOUR / 2
        message = {"time": f"2024-10-27 {wall}", "value": step}
        assert decode(message, now=time + 1 if live else NOW)[0] == [("PL1", time, step)]


def test_routes_map_topics_and_fields_to_channels():
    decode = decoder(
        routes=[
            {"topic": "lora/+/up", "fields": {"x": "PL1", "h": "reservoir"}},
            {"topic": "scada/LT-101/pv", "channel": "reservoir"},
        ]
    )
    assert decode({"time": TIME, "x": 12.31, "h": 1851.2}, "lora/7/up") == (BOTH, [])
    assert decode("1851.2", "scada/LT-101/pv") == ([("reservoir", NOW, 1851.2)], [])
    assert decode({"x": 1}, "elsewhere")[0] == []


def test_a_path_reshapes_anything_else():
    path = "rows[].{time: at.utc, PL1: xy[0], air: missing}"
    decode = decoder(routes=[{"topic": "#", "path": path}])
    assert decode({"rows": [{"at": {"utc": TIME}, "xy": [12.31, 4]}]}) == (BOTH[:1], [])
    assert decode({"rows": [{"xy": [12.31, 4]}]}) == ([], ["PL1: there is no time"])
    assert decode({"other": 1}) == ([], ["the route's path found nothing"])


@pytest.mark.parametrize(
    "table",
    [
        {"topics": ["dam/#/x"]},
        {"topics": []},
        {"topics": ["#"], "routes": [{"topic": "#", "path": "a["}]},
        {"topics": ["#"], "timezone": "Mars"},
        {"topics": ["#"], "password": "no username"},
        {"publish": "out/#"},
    ],
)
def test_settings_that_could_not_work_are_mistakes(table):
    with pytest.raises(ValidationError):
        Mqtt(**table)


@pytest.mark.parametrize(("version", "read"), [(5, True), (10, True), (11, False), ('"5"', False)])
def test_senml_is_read_up_to_the_version_of_rfc_8428(version, read):
    readings, rejects = decoder()(f'[{{"bt":{T0},"bver":{version},"n":"PL1","v":1.5}}]', "any/up")
    assert (readings, len(rejects)) == (([("PL1", T0, 1.5)], 0) if read else ([], 1))
