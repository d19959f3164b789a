import subprocess
import sys

from damwatch.desk import overview
from damwatch.monitor.arrivals import ARRIVALS, Arrivals
from damwatch.records import DAY
from tests.desk.kit import NOW, fill, verdict


def states(room):
    rows = overview.instruments(room.settings.dam, room.store, room.now)
    return [(row.name, row.state) for row in rows]


def test_instruments_come_worst_first_and_then_by_their_residual(room):
    fill(room.store, ["PZ1", "PL2", "PL1"], days=100)
    room.sound("s", "PL2", "silent")
    assert states(room) == [
        ("PL2", "silent"), ("crest", "waiting for a model"), ("PZ1", "normal"), ("PL1", "normal"),
    ]  # fmt: skip


def test_an_outage_shows_unless_the_instrument_is_critical(room):
    room.sound()
    room.desk.out_of_service("PL1", "new wire", DAY)
    assert dict(states(room))["PL1"] == "out of service"
    room.worsen()
    assert states(room)[0] == ("PL1", "critical")


def test_a_failed_gauge_leaves_every_instrument_not_fully_watched(room):
    fill(room.store, days=3)
    room.sound("g", "reservoir", "loads", "critical")
    assert states(room)[:2] == [("PL1", "not fully watched"), ("PL2", "not fully watched")]
    level, air = overview.loads(room.settings.dam, room.store, NOW)
    assert (level.state, level.reading.time, air.state) == ("critical", NOW, "normal")


def test_an_overdue_reading_is_silent_though_no_daemon_has_raised_an_alarm(room):
    fill(room.store, days=3)
    weekly = ARRIVALS.dump_json(Arrivals(gaps=(7 * DAY,) * 12)).decode()
    room.store.save_states({f"arrivals {name}": weekly for name in ("PL1", "reservoir", "air")})
    room.now += 20 * DAY
    assert {("PL1", "normal"), ("PL2", "silent")} < set(states(room))
    room.now += 41 * DAY
    assert dict(states(room))["PL1"] == "silent"
    room.store.add_verdicts([verdict("PL1", room.now, 30, 0)])
    assert dict(states(room))["PL1"] == "not fully watched"
    assert overview.loads(room.settings.dam, room.store, room.now)[0].state == "silent"


def test_the_last_verdict_is_the_newest_that_counts(room):
    fill(room.store, days=3, drift=0)
    late, second = (
        verdict("PL1", NOW - 9 * DAY, 30, 5, "late"),
        verdict("PL1", NOW, 30, 5, "conflict"),
    )
    room.store.add_verdicts([late, second])
    rows = {row.name: row for row in overview.instruments(room.settings.dam, room.store, NOW)}
    assert (rows["PL1"].verdict.time, rows["PL1"].residual) == (NOW, 0)


def test_alarms_are_listed_open_before_over_and_critical_before_warning(room):
    for name in "over", "taken", "new":
        room.sound(name, severity="critical")
    room.sound("warning")
    room.clear("over")
    room.desk.acknowledge("taken")
    order = [row.alarm.id for row in overview.listed(room.store, NOW)]
    assert order == ["new", "taken", "warning", "over"]


def test_the_overview_imports_no_numpy():
    script = "import sys, damwatch.desk.overview, damwatch.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
