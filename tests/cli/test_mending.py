"""The commands on a site with no model, where only a fixed limit raises alarms."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest

from damwatch.cli import main
from damwatch.store import Store

SETTINGS = """
site.name = "Dam"
loads.level = "reservoir"
instruments.PL1 = { channel = "c1", scale = 2, warning.high = 70, critical.high = 100 }
"""
WHY = "--reason", "a slip"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(*arguments, status=0, answer=None):
        """With an `answer`, a person at a terminal types it."""
        with monkeypatch.context() as patch:
            if answer:
                patch.setattr(sys, "stdin", io.StringIO(answer))
                patch.setattr(sys.stdin, "isatty", lambda: True)
                patch.setattr(sys.stdout, "isatty", lambda: True)
            assert main(list(arguments)) == status
        said = capsys.readouterr()
        return said.out + said.err

    monkeypatch.chdir(tmp_path)
    Path("config.toml").write_text(SETTINGS)
    run("import", write([30 + day % 3 / 10 for day in range(20)]))
    return run


def write(values, first=1):
    rows = [f"2024-01-{day:02},{value},{200 + day / 10}" for day, value in enumerate(values, first)]
    Path("file.csv").write_text("\n".join(["time,c1,reservoir", *rows]))
    return "file.csv"


def exported(run, day):
    run("export", "--out", "out.csv")
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    own = [row for row in rows if row["time"].startswith(f"2024-01-{day:02}")]
    aside = "conflict", "replaced", "void"
    return [(float(r["observed"]), r["quality"] if r["quality"] in aside else "") for r in own]


def test_the_export_has_every_value_with_its_status_and_the_present_offsets(run):
    run("import", write([31], first=4))
    assert exported(run, 4) == [(60, ""), (62, "conflict")]
    assert json.loads(run("conflicts", "PL1", "--json"))["conflict"] == 31
    assert "give a reason" in run("import", write([32], first=4), "--replace", status=1)
    run("import", "file.csv", "--replace", *WHY)
    run("offset", "PL1", "--since", "2024-01-03", "--amount", "0.5", *WHY)
    assert exported(run, 4) == [(60.5, "replaced"), (62.5, "replaced"), (64.5, "")]
    run("void", "PL1", "--from", "2024-01-04", "--to", "2024-01-04", *WHY)
    assert "stay so" in run("import", "file.csv")
    assert exported(run, 4)[-1] == (64.5, "void")
    acts = [json.loads(line) for line in run("audit", "PL1", "--json").splitlines()]
    assert [(act["id"], act["act"]) for act in acts] == list(
        enumerate(["import", "import", "replace", "offset", "void", "import"], 1)
    )


def test_a_script_must_confirm_a_far_value_which_then_raises_its_alarm(run):
    entry = "enter", "PL1", "302", "--at", "2024-01-21"
    assert "add --yes" in run(*entry, status=1)
    assert "302" in run("status")
    assert "302" in run("rejects")
    assert run("alarms", "--json") == ""
    run(*entry, "--yes")
    assert "critical limit" in run("alarms", "--open")
    assert "questioned" not in run("status")


@pytest.mark.parametrize(("answer", "stored"), [("y\n", True), ("n\n", False), ("\n", False)])
def test_a_person_is_asked(run, answer, stored):
    said = run("enter", "PL1", "302", "--at", "2024-01-21", answer=answer, status=int(not stored))
    assert "302 is far from" in said
    with Store(Path("state")) as store:
        assert (store.newest_reading("c1").value == 302, store.unconfirmed()) == (stored, [])


def test_an_amendment_that_ends_an_alarm_says_so_first_and_is_in_the_report(run):
    run("import", write([300, 301], first=21))
    void = "void", "PL1", "--from", "2024-01-21", "--to", "2024-01-22", "--reason", "<b>tenths</b>"
    assert "This ends the open critical limit alarm" in run(*void, answer="n\n", status=1)
    assert "critical limit" in run("alarms", "--open")
    said = run(*void)
    assert said.index("This ends") < said.index("Voided 2 readings")
    assert "No alarm is open" in run("alarms", "--open")
    findings = run("report", "--from", "2024-01-01", "--to", "2024-01-31")
    assert "Alarms ended or lowered by an amendment: PL1 (critical" in findings
    page = Path("report.html").read_text().partition("<body>")[2]
    assert "&lt;b&gt;tenths" in page
    assert "It ended the critical limit alarm of PL1" in page
    assert "withdrawn" in page


def test_so_does_one_that_makes_a_critical_alarm_a_warning(run):
    run("import", write([300, 301], first=21))
    said = run("import", write([40, 41], first=21), "--replace", *WHY)
    assert "This lowers the open critical limit alarm" in said
    assert "warning limit" in run("alarms", "--open")
    assert "lowered by an amendment: PL1 (critical limit)" in run("report")


def test_a_load_that_is_a_formula_is_mended_by_its_inputs(tmp_path, capsys):
    formula = 'loads.formulas.reservoir = { formula = "2 * x", inputs = { x = "pressure" } }'
    (config := tmp_path / "config.toml").write_text(SETTINGS + formula)
    assert main(["enter", "reservoir", "200", "--config", str(config)]) == 1
    assert "reservoir is a formula: enter pressure" in capsys.readouterr().err
