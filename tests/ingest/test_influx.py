"""Against a real InfluxDB 1.x."""

import threading

import pytest

from damwatch import ingest
from damwatch.ingest import influx, influx_api
from damwatch.records import DAY, HOUR, MINUTE, YEAR, Reading, Status
from damwatch.store import Store
from tests.ingest.kit import NOW, T0, plain, problem, rejected, running, settings, stored
from tests.servers import Influx, required, wait_until


def poller(folder, server, instruments=("PL1",), **table):
    base = {"url": server.url, "database": "dam", "measurement": "readings", "poll_every": "20ms"}
    given = settings(folder, instruments, influxdb=base | table)
    (source,) = ingest.sources(given, lambda: None, lambda: NOW)
    return source


def point(time, fields, series="readings"):
    return f"{series} {fields} {time:.0f}"


def test_the_first_poll_of_an_empty_store_reads_from_the_beginning(tmp_path, influxdb):
    old = T0 - 30 * YEAR
    influxdb.write("dam", [point(old, "PL1=2.0,other=1"), point(T0, "PL1=2.5,reservoir=1851i")])
    with running(poller(tmp_path, influxdb)) as source:
        found = plain(stored(source.settings, 3))
    assert found == [("PL1", old, 2), ("PL1", T0, 2.5), ("reservoir", T0, 1851)]


def test_otherwise_it_starts_from_the_newest_stored_reading(tmp_path, influxdb):
    source = poller(tmp_path, influxdb)
    with Store(source.settings.site.state_dir) as store:
        store.add([Reading("PL1", T0, 1)], now=NOW)
    influxdb.write("dam", [point(T0 - 1, "PL1=0"), point(T0, "air=2"), point(T0 + 1, "PL1=3")])
    with running(source):
        assert [reading.value for reading in stored(source.settings, 3)] == [1, 2, 3]


@pytest.mark.parametrize("behind", [24 * MINUTE, 400 * DAY])
def test_a_point_written_behind_the_cursor_is_read_once(tmp_path, influxdb, behind):
    influxdb.write("dam", [point(T0, "PL1=1")])
    with running(poller(tmp_path, influxdb)) as source:
        stored(source.settings, 1)
        influxdb.write("dam", [point(T0 - behind, "PL1=2")])
        stored(source.settings, 2)
    influxdb.write("dam", [point(T0 - behind - 1, "PL1=3")])  # and while we are away
    with running(poller(tmp_path, influxdb)):
        assert [reading.value for reading in stored(source.settings, 3)] == [1, 2, 3]


def test_a_point_that_is_overwritten_is_kept_with_both_values(tmp_path, influxdb):
    influxdb.write("dam", [point(T0, "PL1=1")])
    with running(poller(tmp_path, influxdb)) as source:
        stored(source.settings, 1)
        influxdb.write("dam", [point(T0, "PL1=1.01")])
        found = stored(source.settings, 2)
    assert [(r.value, r.status == Status.CONFLICT) for r in found] == [(1, False), (1.01, True)]


@pytest.mark.parametrize("age", [0, 30 * DAY, 400 * DAY])
def test_so_is_an_overwrite_that_changes_no_count_and_no_sum(tmp_path, influxdb, age):
    def write(first, second, text):
        fields = [f'PL1={first},air="{text}"', f"PL1={second}"]
        influxdb.write("dam", [point(T0 - age + n, each) for n, each in enumerate(fields)])

    others = [point(T0 - days * DAY - HOUR, "reservoir=1851") for days in (0, 30, 400)]
    influxdb.write("dam", others)
    write(1, 2, "4.5")
    with running(poller(tmp_path, influxdb, poll_every="1ms")) as source:
        stored(source.settings, 6)
        write(2, 1, "5.4")
        found = stored(source.settings, 9)[6:]
    assert [(r.value, r.status == Status.CONFLICT) for r in found] == [
        (2, True),
        (5.4, True),
        (1, True),
    ]


def test_rereading_after_a_restart_repeats_no_reject(tmp_path, influxdb):
    influxdb.write("dam", [point(T0, 'PL1=1,air="hot"'), point(T0 - 9 * DAY, 'air="cold"')])
    for source in (poller(tmp_path, influxdb), poller(tmp_path, influxdb)):
        api = influx_api.connect(source.settings.influxdb)
        with Store(source.settings.site.state_dir) as store:
            for _ in range(influx.REREAD_EVERY):
                source.poll(api, store, threading.Event())
    assert (len(rejected(source.settings)), len(stored(source.settings))) == (2, 1)


def test_only_the_hours_that_changed_are_read_again(tmp_path, influxdb, monkeypatch):
    influxdb.write("dam", [point(T0 + n * MINUTE, f"PL1={n}") for n in range(300)])
    source, counts = poller(tmp_path, influxdb), []
    add = Store.add

    def counting(store, readings, *rest, **options):
        counts.append(len(readings))
        return add(store, readings, *rest, **options)

    monkeypatch.setattr(Store, "add", counting)
    api = influx_api.connect(source.settings.influxdb)
    with Store(source.settings.site.state_dir) as store:
        source.poll(api, store, threading.Event())
        source.poll(api, store, threading.Event())
        influxdb.write("dam", [point(T0 + 5 * HOUR, "PL1=1")])
        source.poll(api, store, threading.Event())
        poller(tmp_path, influxdb).poll(api, store, threading.Event())  # after a restart
    assert counts == [300, 1]


def test_bad_points_are_rejected_once_and_block_nothing(tmp_path, influxdb):
    lines = [point(NOW + 50 * YEAR, "PL1=9"), point(5, "PL1=8"), point(T0, 'air="hot"')]
    influxdb.write("dam", [*lines, *(point(T0 + n, "battery=12") for n in (1, 2))])
    with running(poller(tmp_path, influxdb)) as source:
        rejected(source.settings, 4)
        influxdb.write("dam", [point(T0 + 3, 'PL1=1,air="NAN"')])
        found = plain(stored(source.settings, 2))
    assert found == [("PL1", T0 + 3, 1), ("air", T0 + 3, "nan")]
    reasons = [reject.reason for reject in rejected(source.settings)]
    for words, reason in zip(["reset", "not a number", '"battery"', "ahead"], reasons, strict=True):
        assert words in reason


def test_a_point_rejected_as_ahead_is_no_reading_when_its_day_comes(tmp_path, influxdb):
    later = NOW + 5 * DAY
    influxdb.write("dam", [point(later, "PL1=9")])
    with running(poller(tmp_path, influxdb)) as source:
        rejected(source.settings, 1)
        with Store(source.settings.site.state_dir) as store:
            assert plain(store.misdated_after(0)) == [("PL1", later, 9)]
        source.clock = lambda: later + MINUTE
        influxdb.write("dam", [point(later + MINUTE, "PL1=1")])
        assert plain(stored(source.settings, 1)) == [("PL1", later + MINUTE, 1)]


def test_tags_choose_the_points_and_name_the_channels_and_stay_text(tmp_path, influxdb):
    series = "a\"b\\ c;,dam=it's\\ --,station=PL{}"
    lines = [point(T0, f"x={n},y=0", series.format(n)) for n in (1, 2)]
    influxdb.write("dam", [*lines, point(T0, "x=9", 'a"b\\ c;,dam=other,station=PL1')])
    table = {"measurement": 'a"b c;', "where": {"dam": "it's --"}, "channel": "{station}-{field}"}
    source = poller(tmp_path, influxdb, ["PL1", "PL2-x"], fields={"PL1-x": "PL1"}, **table)
    with running(source):
        assert plain(stored(source.settings, 2)) == [("PL1", T0, 1), ("PL2-x", T0, 2)]


def test_a_channel_added_later_gets_its_history(tmp_path, influxdb):
    influxdb.write("dam", [point(T0 - 9 * DAY, "PL1=1,PL2=2"), point(T0, "PL1=3")])
    with running(poller(tmp_path, influxdb)) as source:
        stored(source.settings, 2)
    with running(poller(tmp_path, influxdb, ["PL1", "PL2"])):
        assert plain(stored(source.settings, 3))[2:] == [("PL2", T0 - 9 * DAY, 2)]


@pytest.mark.parametrize(
    "limit", ["", "max-row-limit = 50", "[coordinator]\nmax-select-buckets = 5000"]
)
def test_a_long_history_comes_whole_and_in_order_under_the_servers_limits(
    tmp_path, monkeypatch, limit
):
    monkeypatch.setattr(influx, "PAGE", 500)
    times = [T0 + n * (MINUTE if n > 0 else HOUR) for n in range(-2000, 1000)]
    with required(Influx)(tmp_path / "influxdb", limit) as server:
        server.write(
            server.create("dam"), [point(t, "PL1=1", f"readings,n={t % 7}") for t in times]
        )
        with running(poller(tmp_path, server, retention_policy="autogen")) as source:
            assert [reading.time for reading in stored(source.settings, 3000)] == times


def test_an_outage_is_stated_and_made_up(tmp_path, influxdb):
    with running(poller(tmp_path, influxdb)) as source:
        influxdb.stop()
        problem(source, f"cannot reach InfluxDB at {influxdb.url}")
        influxdb.start().write("dam", [point(T0, "PL1=1")])
        assert plain(stored(source.settings, 1)) == [("PL1", T0, 1)]
        wait_until(lambda: source.problem is None)


def test_an_error_inside_a_200_is_a_problem(tmp_path, influxdb):
    with running(poller(tmp_path, influxdb, database="misspelt"), healthy=False) as source:
        problem(source, "database not found: misspelt")


def test_a_wrong_password_is_stated_and_not_shown(tmp_path, influxdb):
    influxdb.query("CREATE USER dam WITH PASSWORD 'right' WITH ALL PRIVILEGES")
    influxdb.write("dam", [point(T0, "PL1=1")])
    influxdb.settings = "auth-enabled = true"
    wrong = poller(tmp_path, influxdb.restart(), username="dam", password="hunter2")
    with running(wrong, healthy=False):
        assert "hunter2" not in problem(wrong, "refused the login")
    with running(poller(tmp_path, influxdb, username="dam", password="right")) as source:
        assert len(stored(source.settings, 1)) == 1
