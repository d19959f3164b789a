"""An engineer edits the settings of a site that has a history: that of tests/upgrade."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from damwatch.cli import main
from damwatch.records import DAY, Reading
from damwatch.store import Store, folder

OLD = Path(__file__).parents[1] / "upgrade/0.1.0"
LAST = 1_336_608_000.0  # the last time that has loads
PL1 = 'PL13-1 = { line = "PL13",'


class Site:
    def __init__(self, capsys):
        self.capsys = capsys

    def edit(self, *pairs):
        text = Path("config.toml").read_text()
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        Path("config.toml").write_text(text)

    def run(self, command, status=0):
        self.capsys.readouterr()
        code, said = main(shlex.split(command)), "".join(self.capsys.readouterr())
        assert code == status, said
        return said

    def listed(self, command):
        return [json.loads(line) for line in self.run(f"{command} --json").splitlines()]

    def open_alarms(self):
        return {alarm["id"]: alarm["instrument"] for alarm in self.listed("alarms --open")}

    def column(self, instrument, key):
        self.run("export --out export.csv")
        with Path("export.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["instrument"] == instrument]
        return [float(row[key] or "nan") for row in rows]

    def store(self):
        return Store(Path("state"))


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """The site, once this release has judged all of it."""
    path = tmp_path_factory.mktemp("judged")
    shutil.copy(OLD / "config.toml", path)
    with ZipFile(OLD / "backup.zip") as archive:
        archive.extractall(path / "state")
    with Store(path / "state") as store:
        store.add_change("reservoir", float("-inf"))
    assert main(["train", "weir", "--config", str(path / "config.toml")]) == 0
    return path


@pytest.fixture
def site(judged, tmp_path, monkeypatch, capsys):
    shutil.copytree(judged, tmp_path / "site")
    monkeypatch.chdir(tmp_path / "site")
    return Site(capsys)


def same(values):
    return pytest.approx(values, nan_ok=True, abs=1e-6)


def advised(refusal):
    return re.search(r"damwatch (rename .*)", refusal)[1]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (PL1, f"{PL1} sign = -1,", "PL13-1: sign changes from 1 to -1"),
        (PL1, f"{PL1} scale = 10,", "PL13-1: scale changes from 1 to 10"),
        (PL1, f"{PL1} range = [-9, 9],", "PL13-1: range changes from none to [-9, 9]"),
        (PL1, f'{PL1} channel = "x",', "damwatch rename PL13-1 x"),
        ("PL13-1 =", "crest =", "damwatch rename PL13-1 crest"),
        ('["PL13-2", "inverted"]', '["PL13-1", "inverted"]', "total: sum changes"),
        ('"air"', '"weather"', "damwatch rename air weather"),
        ('temperature = "air"', "", "air: the load is removed"),
        ("grace =", 'level_unit = "cm"\ngrace =', 'reservoir: level_unit changes from "m" to "cm"'),
        ("Europe/Rome", "UTC", 'timezone changes from "Europe/Rome" to "UTC"'),
        ("weir =", "# weir =", "That ends the open warning limit alarm"),
    ],
)
def test_a_change_of_meaning_is_refused_by_all_that_judges(site, old, new, said):
    before = site.listed("audit"), site.open_alarms()
    site.edit(old, new)
    Path("more.csv").write_text("time,reservoir\n2012-06-01,1815\n")
    for command in "check", "run", "train", "import more.csv", "export --out x", "enter crack 1":
        assert said in site.run(command, 1)
    site.run("status")
    assert (site.listed("audit"), site.open_alarms()) == before
    site.run("acknowledge --all")


def test_a_harmless_change_is_announced_and_audited(site):
    site.edit("high = 50", "high = 60", "crack =", "new = {}\ncrack =")
    said = site.run("check")
    assert "weir: critical changes from { high = 50 } to { high = 60 }. It applies" in said
    assert "new: the instrument is added" in said
    site.run("export --out x")
    assert [act["subject"] for act in site.listed("audit")[-2:]] == ["weir", "new"]
    assert "Changed" not in site.run("check")


def test_nothing_is_refused_while_nothing_is_stored(site):
    shutil.rmtree("state")
    site.run("export --out x")
    site.edit("PL13-1 =", "crest =", "sign = -1", "sign = 1", "Europe/Rome", "UTC")
    site.run("export --out x")


@pytest.mark.parametrize(
    ("edits", "name", "now"),
    [
        (("PL13-1 =", "crest ="), "PL13-1", "crest"),
        (("PL13-1 = {", 'crest = { channel = "PL13-1",'), "PL13-1", "crest"),
        (("PL13-1 = {", 'PL13-1 = { channel = "x",'), "PL13-1", "PL13-1"),
        (("inverted", "foot"), "inverted", "foot"),
        (("total", "whole"), "total", "whole"),
        (('"air"', '"weather"'), "PL13-1", "PL13-1"),
    ],
)
def test_after_a_rename_the_history_the_models_and_the_alarms_go_on(site, edits, name, now):
    expected, observed = site.column(name, "expected"), site.column(name, "observed")
    alarms, models = site.open_alarms(), site.listed("models")
    acts = len(site.listed(f"audit {name}"))
    site.edit(*edits)
    assert "more to decide" not in site.run(advised(site.run("check", 1)))
    with site.store() as store:
        store.add_change(now, float("-inf"))
        answers = store.marks("acknowledge"), store.marks("shelve")
    site.run("train weir")

    assert site.column(now, "expected") == same(expected)
    assert site.column(now, "observed") == same(observed)
    names = {name: now} | ({"air": "weather"} if '"air"' in edits else {})
    assert site.open_alarms() == {key: names.get(each, each) for key, each in alarms.items()}
    assert site.listed("models") == [
        model | {"instrument": names.get(model["instrument"], model["instrument"])}
        for model in models
    ]
    assert len(site.listed(f"audit {now}")) >= acts > 0
    with site.store() as store:
        assert (store.marks("acknowledge"), store.marks("shelve")) == answers


def test_a_rename_leaves_the_old_name_only_in_what_was_said(site):
    site.run("out-of-service PL13-1 --reason works")
    site.run("exclude PL13-1 --from 2010-03-01 --to 2010-03-09 --reason works --yes")
    site.edit("PL13-1 =", "crest =")
    site.run("rename PL13-1 crest --reason clearer")
    with site.store() as store:
        rows = (line for line in store.db.iterdump() if re.search("'(arrivals )?PL13-1'", line))
        assert {row.split('"')[1] for row in rows} == {"audit"}
    assert "PL13-1 became crest: clearer" in site.run("audit crest")
    assert "is pinned to" in site.run("models rollback crest --reason doubt")


def test_a_rename_that_would_mix_two_records_is_refused(site):
    assert "first put x in place of weir" in site.run("rename weir x --reason r", 1)
    assert "knows no instrument or channel x" in site.run("rename x weir --reason r", 1)
    site.edit("weir =", "# weir =")
    assert "readings of its own" in site.run("rename weir crack --reason r", 1)
    with folder.lock(Path("state"), "daemon"):
        assert "stop it" in site.run("rename weir crack --reason r", 1)


def test_a_sign_that_was_always_wrong_turns_values_offsets_and_models(site):
    observed, expected = site.column("inverted", "observed"), site.column("inverted", "expected")
    old = next(m["version"] for m in site.listed("models") if m["instrument"] == "inverted")
    site.edit("sign = -1", "sign = 1")
    said = site.run("accept-settings --reason 'wired the other way' --yes")
    assert re.findall(r"(\S+): \w+ is \w+ fitted again", said) == ["inverted", "total"]
    assert site.column("inverted", "observed") == same([-value for value in observed])
    turned = [-value for value in expected]
    assert site.column("inverted", "expected") == pytest.approx(turned, abs=0.3, nan_ok=True)
    assert "inverted" not in site.open_alarms().values()
    assert "sign changes from -1 to 1: wired the other way" in site.run("audit inverted")
    assert "have since changed" in site.run(f"models pin inverted {old} --reason r", 1)
    site.run("check")


def test_a_new_scale_keeps_an_open_alarm_and_its_answer(site):
    alarms = site.open_alarms()
    site.edit(PL1, f'{PL1} scale = 0.1, unit = "cm",')
    # It was only just critical, and the band of a model that is fitted again may be wider.
    site.run("accept-settings --reason centimetres --yes")
    assert site.open_alarms() == alarms
    (alarm,) = [a for a in site.listed("alarms --open") if a["instrument"] == "PL13-1"]
    assert alarm["latest"]["observed"] == pytest.approx(0.76, abs=0.05)
    assert "acknowledged by engineer" in site.run("alarm PL13-1")


def test_an_accepted_movement_is_converted_with_the_scale(site):
    site.run("rebaseline PL13-1 --reason understood")
    site.edit(PL1, f"{PL1} scale = 10,")
    site.run("accept-settings --reason tenths")
    assert "PL13-1" not in site.open_alarms().values()
    (model,) = [m for m in site.listed("models") if m["instrument"] == "PL13-1" and m["active"]]
    assert model["shifts"][0][1] == pytest.approx(80, abs=15)


def test_a_sign_from_a_date_on_leaves_the_past_and_the_models(site):
    observed, models = site.column("inverted", "observed"), site.listed("models")
    site.edit("sign = -1", "sign = 1")
    line = re.search("earlier = .*", site.run("check", 1))[0]
    site.edit("sign = 1", f"sign = 1, {line}")
    assert "It applies from now on" in site.run("check")
    site.run("enter inverted -4.9 --at 2012-05-11T02:00 --yes")
    assert site.column("inverted", "observed") == same([*observed, 0.1])
    assert site.listed("models") == models


def test_a_dated_change_with_readings_since_is_judged_again_from_then(site):
    observed, models = site.column("PL13-1", "observed"), site.listed("models")
    site.edit(PL1, f"{PL1} scale = 2, earlier = [{{ until = 2012-05-10T00:00:00Z }}],")
    assert "readings since 2012-05-10" in site.run("check", 1)
    site.run("accept-settings --reason 'new sensor'")
    doubled = [*observed[:-2], *(2 * value for value in observed[-2:])]
    assert (site.column("PL13-1", "observed"), site.listed("models")) == (same(doubled), models)


def test_removing_an_instrument_in_alarm_is_confirmed_audited_and_told(site):
    alarms = site.open_alarms()
    (alarm,) = [key for key, name in alarms.items() if name == "PL13-1"]
    site.edit("PL13-1 =", "# PL13-1 =")
    assert f"ends the open critical jump alarm {alarm}" in site.run("accept-settings --reason r", 1)
    assert site.open_alarms() == alarms
    site.run("accept-settings --reason dismantled --yes")
    assert alarm not in site.open_alarms()
    with site.store() as store:
        assert store.audit(alarm)[-1].words.endswith("(settings PL13-1): dismantled")
        assert "cleared" in [d.event for d in store.deliveries(alarm) if d.sent is None]

    site.edit("# PL13-1 = {", "PL13-1 = { sign = -1,")
    assert "sign changes" in site.run("check", 1)
    site.edit(" sign = -1, line", " line")
    site.run("train weir")
    assert "PL13-1" in site.open_alarms().values()


def test_the_report_says_who_ended_the_alarm_of_a_silent_instrument(site):
    site.edit("crack =", "# crack =")
    assert "ends the open warning silent alarm" in site.run("accept-settings --reason r", 1)
    site.run("accept-settings --reason 'crack grouted' --yes")
    site.run("report --from 2012-01-01 --out report.html")
    assert "the instrument is removed: crack grouted" in Path("report.html").read_text()


def test_models_do_without_a_load_that_is_removed(site):
    site.edit('temperature = "air"', "")
    assert "uses fewer loads" in site.run("accept-settings --reason 'a bad gauge' --yes")
    assert {tuple(m["loads"]) for m in site.listed("models") if m["active"]} == {("level",)}
    assert "air" not in site.open_alarms().values()
    assert {"PL13-1", "PL13-2"} <= set(site.open_alarms().values())


def test_a_channel_with_no_history_costs_the_model_and_says_so(site):
    site.edit(PL1, f'{PL1} channel = "x",')
    assert "PL13-1 loses its models" in site.run("accept-settings --reason r", 1)
    site.run("accept-settings --reason r --yes")
    with site.store() as store:
        store.add([Reading("x", LAST + DAY, 1.0)], now=0, imported=True)
    assert "waiting for a model" in site.run("train PL13-1")
    assert site.column("PL13-1", "observed") == [1.0]


def test_a_further_load_is_renamed_and_the_models_that_name_it_are_refitted(site):
    site.edit("grace =", 'others = { tail = "level" }\ngrace =')
    with site.store() as store:
        levels = store.readings("reservoir")
        tail = [Reading("tail", r.time, 1600 + n * 7 % 11 / 10) for n, r in enumerate(levels)]
        store.add(tail, now=0, imported=True)
    site.run("rebaseline inverted --reason 'with the tailwater'")
    observed, alarms = site.column("inverted", "observed"), site.open_alarms()
    site.edit("tail =", "river =")
    assert "river: its models need its new name" in site.run(advised(site.run("check", 1)))
    said = site.run("accept-settings --reason renamed")
    assert re.findall(r"(\S+): \w+ is \w+ fitted again", said) == ["inverted"]
    (model,) = [m for m in site.listed("models") if m["instrument"] == "inverted" and m["active"]]
    assert "level:river" in model["loads"]
    assert (site.column("inverted", "observed"), site.open_alarms()) == (same(observed), alarms)
