import csv
import json
import shutil
from math import nan
from pathlib import Path

import pytest

from damwatch.cli import main
from damwatch.records import PREDICTION_COLUMNS, Alarm, Event, Offset, Reading, Verdict
from damwatch.store import Store


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.toml").write_text("""
        site.name = "Dam"
        loads.level = "reservoir"
        instruments."=PL1" = { channel = "c", sign = -1, scale = 2 }
    """)
    with Store(tmp_path / "state") as store:
        values = [(0, 1.0), (60, 2.0), (60, 3.0), (120, nan)]
        store.add([*(Reading("c", *each) for each in values), Reading("reservoir", 0, 9)], now=0)
        store.add_verdicts([Verdict("=PL1", 0, -2.0, -1.5, -3.0, 0.0, -1.8, 0.0, "good", "v1", 1)])
        store.add_offset(Offset("=PL1", 30, 10.0), who="engineer", reason="new sensor", now=0)
        for name, cleared_at in ("over", 60.0), ("open", None):
            alarm = Alarm(name, "=PL1", "limit", "warning", 0.0, name, cleared_at, expected=nan)
            store.add_event(Event("raised", alarm), now=0)


def exported():
    assert main(["export", "--out", "out.csv"]) == 0
    return list(csv.DictReader(Path("out.csv").read_text().splitlines()))


def test_export_has_a_row_for_every_reading_scored_or_not():
    rows = exported()
    assert tuple(rows[0])[:9] == PREDICTION_COLUMNS
    assert [(r["time"][14:], r["observed"], r["expected"], r["quality"]) for r in rows] == [
        ("00:00+00:00", "-2.0", "-1.5", "good"),
        ("01:00+00:00", "6.0", "", "unscored"),
        ("01:00+00:00", "4.0", "", "conflict"),
        ("02:00+00:00", "", "", "unscored"),
    ]


def test_an_exported_name_is_no_formula():
    assert exported()[0]["instrument"] == "'=PL1"


def test_alarms_lists_them_all_or_the_open_ones(capsys):
    assert main(["alarms", "--json"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(line["id"], line["expected"]) for line in lines] == [("over", None), ("open", None)]
    assert main(["alarms", "--open"]) == 0
    assert capsys.readouterr().out == (
        "1970-01-01 00:00 UTC  warning limit, open\n  open.\n  open: unacknowledged\n"
    )


def test_a_restored_backup_exports_the_same():
    before = exported()
    assert main(["backup", "--out", "backup.zip"]) == 0
    shutil.rmtree("state")
    assert main(["restore", "backup.zip"]) == 0
    assert exported() == before
