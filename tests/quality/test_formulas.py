"""Formulas as an engineer uses them: from the settings and raw readings to verdicts and alarms."""

import json
import random
import re
from datetime import UTC
from pathlib import Path

import pytest

from damwatch.cli import main
from damwatch.config import load
from damwatch.config.sources import Mqtt
from damwatch.ingest.horizon import Horizon
from damwatch.ingest.messages import Decoder
from damwatch.judging import catch_up
from damwatch.quality.derived import load_readings
from damwatch.quality.matching import rounds
from damwatch.quality.samples import Sampler
from damwatch.records import DAY, HOUR, MINUTE, Reading, Reject, UserError, iso
from damwatch.store import Store
from tests.rig import TOP, TRAINED, Rig, day, simulation

MANUAL = (Path(__file__).parents[2] / "docs/formulas.md").read_text(encoding="utf-8")
SITE = '[site]\nname = "a"\n'
EXAMPLES = SITE + "".join(re.findall(r"```toml\n(.*?)```", MANUAL.split("## Loads")[0], re.DOTALL))
RAW = """time,PZ1_digits,PZ1_temp,barometer,weir_stage,reservoir,PL1,PL1_manual
2023-01-01 08:00,,,,0.29,,,
2024-03-13 00:00,,,,,1850,,
2024-03-13 08:00,7000,8,99.8,0.29,,12.31,
2024-03-13 08:20,,,,,,,12.5
2024-03-13 09:00,,,,0.1,,,
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    def site(settings, rows=None):
        Path("config.toml").write_text(settings, encoding="utf-8")
        if rows:
            Path("raw.csv").write_text(rows)
            assert main(["import", "raw.csv"]) == 0
        catch_up(load("config.toml"))

    monkeypatch.chdir(tmp_path)
    return site


def observed(name):
    with Store(Path("state")) as store:
        return [verdict.observed for verdict in store.verdicts(name)]


def test_the_manuals_examples_give_the_values_worked_by_hand(site, capsys):
    site(EXAMPLES, RAW)
    by_hand = {
        "PZ1": [208.5],
        "seepage": [3.330 * 0.57735, 3.330, 0],  # at first the notch was of 60 degrees
        "uplift": [29.55],
        "PL1-check": [0.19],
        "PL1-excess": [0.31],
    }
    for name, values in by_hand.items():
        assert observed(name) == pytest.approx(values, rel=3e-4)
    assert main(["formulas"]) == 0
    assert "barometer: 99.8 at 2024-03-13 08:00 UTC\n  gives 208.5 kPa" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("row", "why"),
    [
        (
            "7000,8,,,,,",
            "barometer was read 2 days from PZ1_digits, and the tolerance is 60 minutes",
        ),
        ("7000,-7999,99.8,,,,", "PZ1_temp is invalid"),
        ("7000,8,99.8,,1795,,", "it divides by zero"),
    ],
)
def test_a_formula_that_cannot_be_formed_says_why(site, capsys, row, why):
    site(EXAMPLES, f"{RAW}2024-03-15 08:00,{row}\n")
    main(["formulas"])
    assert f"gives no value: {why}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("table", "mistake"),
    [
        ('formula = "k * reservoir"', "k is unknown; give it under constants or inputs"),
        ('formula = "reservoir^2"', "instruments.A.formula: has"),
        ('formula = "reservoir"\nconstants = { k = 1 }', "k is not in the formula"),
        ('formula = "f(reservoir)"', "f is neither a function nor a curve"),
        ('formula = "f(reservoir)"\nconstants = { f = [[2, 0], [1, 1]] }', "with x rising"),
        ('formula = "2"', "no input"),
        ('formula = "reservoir"\nchannel = "a"', "give only one"),
        ("constants = { k = 1 }", "need a formula"),
        (
            'formula = "B"\n[instruments.B]\nformula = "A"\n[folder]\npath = "a"\nfields = {a="b"}',
            "rests on itself",
        ),
        (
            'formula = "k * A"\nconstants = { k = 1 }\nearlier = [{until=2020-01-01T00:00:00Z}]',
            "must give all the constants",
        ),
        ('[loads.formulas.air]\nformula = "reservoir"', "air is not the channel of a load"),
        ('[loads.formulas.reservoir]\nformula = "reservoir"', "give the load another channel"),
        ('[loads.formulas.reservoir]\nformula = "x"\ninputs = {x="p"}\ncounter = true', "amount"),
    ],
)
def test_a_mistake_in_a_formula_is_named(site, table, mistake):
    with pytest.raises(UserError, match=mistake):
        site(f'{SITE}[loads]\nlevel = "reservoir"\n[instruments.A]\n{table}')


@pytest.mark.parametrize(
    ("first", "other", "tolerance", "pairs"),
    [
        ([0, 60, 120], [1, 61, 121], 100, [(0, 1), (60, 61), (120, 121)]),
        ([0, 60, 120], [0], 100, [(0, 0), (60, 0)]),
        ([0, 60], [59], 100, [(60, 59)]),
        ([100], [0, 60, 120, 180], 30, [(100, 120)]),
        ([0], [], 30, []),
    ],
)
def test_an_input_gives_the_reading_of_the_same_round_or_its_last(first, other, tolerance, pairs):
    found = [places for places, matched in rounds([first, other], tolerance) if matched]
    assert [(first[a], other[b]) for a, b in found] == pairs


def rig(formula="a - b", **more):
    own = {"formula": formula, "inputs": {"a": "a", "b": "b"}, "critical": {"high": 10}}
    return Rig(trained=False, years=0, others={"F": own | more})


def scan(time, **values):
    return [Reading(channel, time, value) for channel, value in values.items()]


def test_a_live_value_pages_as_soon_as_its_last_input_comes():
    site = rig().feed(scan(day(1), a=20))
    assert site.pages() == []
    site.feed(scan(day(1) + 5, b=3))
    assert [page.alarm.observed for page in site.pages("limit")] == [17]


def test_an_undefined_or_silent_formula_has_an_alarm_that_says_why():
    site = rig("a / b").feed(scan(day(1), a=1, b=0))
    assert "divides by zero" in site.of("sensor")[0].message
    site.feed(scan(day(3), a=1)).wait(HOUR)
    (silent,) = (alarm for alarm in site.of("silent") if alarm.instrument == "F")
    assert "needs readings of a and b within 5 minutes" in silent.message


def test_the_range_is_that_of_the_first_input():
    site = rig(range=[0, 5]).feed(scan(day(1), a=5, b=4))
    assert site.verdict(1, "F").quality == "out_of_range"


def test_a_misdated_input_names_the_clock_and_is_held_to_the_limits():
    site = rig().feed(scan(day(1), a=4, b=3))
    site.store.add((), [Reject("t", "", "ahead", Reading("a", day(9), 90))], now=day(1) + HOUR)
    assert [(a.kind, a.observed) for a in site.work().of("limit")] == [("limit", 87)]
    assert "clock" in site.of("sensor")[0].message


def test_a_reading_dated_at_receipt_is_flagged_and_still_trains():
    site, decoder = rig(), Decoder(Mqtt(topics=["#"]), ["a", "b", "PL13-1"], UTC)
    for message in {"a": 4, "PL13-1": 1}, {"time": iso(day(1)), "b": 3}:
        site.feed(decoder.decode("t", json.dumps(message).encode(), Horizon(day(1))).readings)
    assert [verdict.quality for verdict in site.verdicts] == ["dated_at_receipt"] * 2
    assert Sampler(site.dam).samples("PL13-1", site.store.readings("PL13-1"))[0].is_sound


LOADS = {
    "rainfall": "rain",
    "formulas": {
        "reservoir": {"formula": "p - b", "inputs": {"p": "p", "b": "b"}, "tolerance": "2h"},
        "rain": {"formula": "n", "inputs": {"n": "n"}, "counter": True},
    },
}


@pytest.mark.parametrize(
    ("totals", "rain"),
    [
        ([10, 10, 14.4, 0, 1.2], [0, 4.4, 0, 1.2]),
        ([900, 2, 3], [2, 1]),
        ([1510.2, 1510.1, 1510.1], [0, 0]),
        ([1510, 0, 1512], [0, 2]),
        ([2, 0, 2.5], [0, 2.5]),
        ([5, -7999, 8], ["nan", 3]),
    ],
)
def test_a_counter_is_differenced_through_its_resets(totals, rain):
    dam = Rig(trained=False, years=0, loads=LOADS).dam
    found = load_readings(dam, "rain", [Reading("n", *each) for each in enumerate(totals)])
    assert [repr(each.value) for each in found] == [repr(float(each)) for each in rain]


@pytest.mark.parametrize("seed", range(6))
def test_values_follow_from_the_record_in_whatever_order_it_came(seed):
    chance = random.Random(seed)
    steps = {"a": 20 * MINUTE, "b": HOUR, "c": 2 * MINUTE, "p": HOUR, "n": 30 * MINUTE}
    record = [
        Reading(channel, day(1) + round(step * (n + chance.random())), value)
        for channel, step in steps.items()
        for n in range(int(DAY / 4 / step))
        if (value := chance.choice([n + 0.5] * 8 + [-7999, None])) is not None
    ]
    formulas = {
        "F": {"formula": "a - b + c", "inputs": {x: x for x in "abc"}, "tolerance": "45m"},
        "G": {"formula": "reservoir * F", "tolerance": "30m"},
    }
    site = Rig(trained=False, years=0, loads=LOADS, others=formulas)
    chance.shuffle(record)
    for start in range(0, len(record), 7):
        site.feed(record[start : start + 7], received=day(2), imported=seed % 2)
    site.wait(HOUR)

    def told(rows):
        return [(time, repr(value)) for time, value in rows if time > TRAINED]

    for channel in "reservoir", "rain":
        right = load_readings(site.dam, channel, record)
        assert told(r[1:3] for r in site.store.readings(channel)) == told(r[1:3] for r in right)
        record += right
    for name in formulas:
        right = told((s.time, s.value) for s in Sampler(site.dam).samples(name, record))
        assert right
        assert told(v[1:3] for v in site.store.verdicts(name)) == right


LEVEL = f"""{SITE}[instruments.PL1]
[loads]
level = "reservoir"
[loads.formulas.reservoir]
formula = "zero + p"
inputs = {{ p = "p" }}
constants = {{ zero = 1800 }}
"""


def test_a_load_follows_its_inputs_and_keeps_what_was_read_before_its_formula(site):
    def levels():
        catch_up(load("config.toml"))
        with Store(Path("state")) as store:
            return [reading.value for reading in store.readings("reservoir")]

    site(LEVEL.split("[loads.f")[0], "time,reservoir\n2024-03-11,1849\n2024-03-12,1850.1\n")
    Path("config.toml").write_text(LEVEL)
    assert main(["accept-settings", "--reason", "a transducer"]) == 0
    site(LEVEL, "time,p\n2024-03-12,50\n2024-03-13,51\n2024-03-14,52\n")
    assert levels() == [1849, 1850.1, 1851, 1852]
    assert main(["void", "p", "--from", "2024-03-13", "--to", "2024-03-13", "--reason", "a"]) == 0
    assert levels() == [1849, 1850.1, 1852]
    earlier = "earlier = [{ until = 2024-03-15T00:00:00Z, constants = { zero = 1800 } }]"
    site(LEVEL.replace("1800", "1810") + earlier, "time,p\n2024-03-15,43\n")
    assert levels() == [1849, 1850.1, 1852, 1853]  # a dated constant needs no decision


@pytest.mark.parametrize(("old", "new"), [("PZ1_temp", "T 1"), ("PZ1", "P1"), ("reservoir", "H")])
def test_a_rename_follows_a_name_into_formulas(site, old, new):
    site(EXAMPLES, RAW)
    Path("config.toml").write_text(re.sub(rf"\b{old}\b", new, EXAMPLES), encoding="utf-8")
    assert main(["rename", old, new, "--reason", "a"]) == 0
    assert main(["export", "--out", "a.csv"]) == 0
    catch_up(load("config.toml"))
    assert observed("uplift") == pytest.approx([29.55], rel=3e-4)


def test_accepted_constants_hold_for_the_past(site):
    site(EXAMPLES, RAW)
    Path("config.toml").write_text(EXAMPLES.replace("916.2", "926.2"), encoding="utf-8")
    assert main(["import", "raw.csv"]) == 1
    assert main(["accept-settings", "--reason", "mistyped"]) == 0
    assert observed("PZ1") + observed("uplift") == pytest.approx([218.5, 31.41], rel=3e-4)


def test_a_backtest_forms_them_too_and_takes_the_first_of_two_values(site):
    def run(settings, header, *rows):
        training = '[training]\nbudget = 0.1\nmembers = []\ncombiners = ["linear"]\n'
        Path("config.toml").write_text(settings + training)
        Path("a.csv").write_text("\n".join([header, *rows, ""]))
        until = iso(TRAINED)[:10]
        options = "--config", "config.toml", "--train-until", until, "--out", "out", "--no-report"
        assert main(["backtest", "a.csv", *options]) == 0
        return Path("out/predictions.csv").read_text()

    past = simulation().readings(TRAINED - 800 * DAY, day(20))
    levels = {r.time: round(r.value) for r in past if r.channel == "reservoir"}
    read = [(iso(r.time), levels[r.time], round(r.value, 2)) for r in past if r.channel == TOP][::3]
    plain = run(
        LEVEL.split("[loads.f")[0], "time,reservoir,PL1", *(f"{t},{h},{x}" for t, h, x in read)
    )
    raw = [f"{t},{h - 1800},{x + 7}" for t, h, x in read]
    second = [f"{t},{h - 1790},{x + 30}" for t, h, x in read[::9]]
    settings = LEVEL.replace("PL1]", 'PL1]\nformula = "r - 7"\ninputs = { r = "raw" }')
    assert run(settings, "time,p,raw", *raw, *second) == plain
