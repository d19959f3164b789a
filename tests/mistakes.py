"""An engineer makes each usual mistake on the command line, and mends it.

A record is cut into one part for each mistake. After each part, the site must export what a clean
site does, which got the same parts in order. The tests and the benchmark share this.
"""

import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from damwatch.cli import main
from damwatch.config import load
from damwatch.judging.engine import CHANGES
from damwatch.store import Store
from tests.servers import wait_until

WHY = "--reason", "a mistake"
COMPARED = ["observed", "expected", "lower", "upper", "forecast"]


def is_judged(store):
    with store.snapshot():
        taken = store.last_scored(), int(store.cursor(CHANGES) or 0)
        return taken == (store.last_reading(), store.last_change()) and not store.pending()


@dataclass
class Engineer:
    config: Path
    name: str  # the instrument on which the mistakes are made
    level: str  # the level's channel

    def run(self, *arguments, status=0):
        with redirect_stdout(said := io.StringIO()), redirect_stderr(said):
            ended = main([*map(str, arguments), "--config", str(self.config)])
        assert ended == status, said.getvalue()
        self.wait_until_judged()
        return said.getvalue()

    def amend(self, *arguments):
        """The line of the audit trail."""
        return re.search(r"This is line (\d+)", self.run(*arguments))[1]

    def load(self, table, *options):
        path = self.config.with_name("readings.csv")
        table.to_csv(path, index_label="time")
        return self.amend("import", path, *options)

    def wait_until_judged(self):
        """Beside a daemon, a command returns before that."""
        with Store(load(self.config).site.state_dir) as store:
            wait_until(lambda: is_judged(store), 120, "the record to be judged")

    def exported(self):
        path = self.config.with_name("export.csv")
        self.wait_until_judged()  # the page returns before that too
        self.run("export", "--out", path)
        table = pd.read_csv(path, index_col=["instrument", "time"], dtype={"model": str})
        return table[~table.quality.isin(["conflict", "replaced", "void"])]

    def open_alarms(self):
        alarms = map(json.loads, self.run("alarms", "--open", "--json").splitlines())
        keys = "instrument", "kind", "severity", "raised_at"
        return sorted(
            [a[key] for key in keys] for a in alarms if a["kind"] not in ("silent", "system")
        )

    def assert_equals(self, clean):
        ours, theirs = self.exported(), clean.exported()
        pd.testing.assert_frame_equal(ours, theirs, check_exact=False, rtol=0, atol=1e-4)
        assert self.open_alarms() == clean.open_alarms()


def tenfold(engineer, part):
    return part.assign(**{engineer.name: part[engineer.name] * 10})


def read_times(engineer, part):
    return part[engineer.name].dropna().index


def wrong_values_train(engineer, history):
    """Before the other mistakes: a tenth of the training years is too high by its own range."""
    wrong, values = history.copy(), history[engineer.name]
    wrong.loc[read_times(engineer, history)[-60:-30], engineer.name] += np.ptp(values.dropna()) / 10
    engineer.load(wrong)
    engineer.run("train")


def refit(engineer, history):
    assert "damwatch refit" not in engineer.run("status")
    engineer.load(history, "--replace", *WHY)
    assert "damwatch refit" in engineer.run("status")
    engineer.run("refit")
    assert "damwatch refit" not in engineer.run("status")


def readings_come_before_their_loads(engineer, part):
    loads = list(load(engineer.config).loads.channels.values())
    engineer.load(part.drop(columns=loads))
    engineer.load(part[loads])


def a_file_ten_times_too_large_is_replaced(engineer, part):
    engineer.load(tenfold(engineer, part))
    engineer.load(part, "--replace", *WHY)


def its_import_is_undone_after_the_right_file_came(engineer, part):
    line = engineer.load(tenfold(engineer, part))
    engineer.load(part)
    undo = engineer.amend("undo", line, *WHY)
    engineer.run("undo", engineer.amend("undo", undo, *WHY), *WHY)


def its_conflicts_are_accepted(engineer, part):
    engineer.load(tenfold(engineer, part))
    engineer.load(part)
    assert engineer.name in engineer.run("conflicts")
    engineer.run("accept", engineer.name, *WHY)
    assert "no conflict" in engineer.run("conflicts")


def a_level_is_mistyped_and_retyped(engineer, part):
    day = read_times(engineer, part)[-1]
    level, rest = part.loc[day, engineer.level], part.copy()
    rest.loc[day, engineer.level] = np.nan
    engineer.load(rest[:day])
    engineer.run("enter", engineer.level, level + 7, "--at", day, "--yes")
    assert "in place of" in engineer.run("enter", engineer.level, level, "--at", day)
    engineer.load(rest)


def slips_of_the_finger_are_questioned(engineer, part):
    engineer.load(part)
    name, at = engineer.name, ("--at", part.index[-1] + pd.Timedelta(hours=8))
    value, level = part[name].dropna().iloc[-1], part[engineer.level].iloc[-1]
    for slip in [
        ("enter", engineer.level, level * 10, *at),
        ("enter", name, -999, *at),
        ("enter", name, 302, *at),
        ("enter", name, value, "--at", "1927-03-01"),
        ("enter", name, value, "--at", "2072-03-01"),
        ("exclude", name, "--from", "1979-01-01", "--to", "2027-01-01", *WHY),
    ]:
        engineer.run(*slip, status=1)
    engineer.run("undo", engineer.amend("enter", name, 302, *at, "--yes"), *WHY)
    engineer.run("undo", engineer.amend("enter", engineer.level, 0, *at, "--yes"), *WHY)


def stray_readings_are_voided(engineer, part):
    stray = tenfold(engineer, part)[[engineer.name]].dropna().tail(1).shift(freq="6h")
    stray = pd.concat([stray.shift(freq=f"{hours}h") for hours in range(3)])
    engineer.load(pd.concat([part, stray]))
    engineer.run("void", engineer.name, "--from", stray.index[0], "--to", stray.index[-1], *WHY)
    engineer.load(stray)


def a_file_has_two_values_for_one_time(engineer, part):
    engineer.load(pd.concat([part, tenfold(engineer, part)]))
    engineer.run("accept", engineer.name, "--first", *WHY)


def an_offset_and_an_exclusion_are_mistyped(engineer, part):
    engineer.load(part)
    since = read_times(engineer, part)[-4]
    period = "--from", "1990-01-01", "--to", since
    offset = engineer.amend("offset", engineer.name, "--since", since, "--amount", 30, *WHY)
    exclusion = engineer.amend("exclude", engineer.name, *period, "--yes", *WHY)
    assert f"line {exclusion}" in engineer.run("train", engineer.name)
    assert re.search(rf"(?m)^{offset} .*\n{exclusion} ", engineer.run("amendments"))
    for line in offset, exclusion:
        engineer.run("undo", line, *WHY)


def an_offset_is_dated_four_readings_back(engineer, part):
    """The last, since the sensor keeps its new zero."""
    since, stepped = read_times(engineer, part)[-4], part.copy()
    stepped.loc[since:, engineer.name] += 30
    engineer.load(stepped)
    proposal = engineer.run("offset", engineer.name, "--since", since)
    assert abs(float(re.search(r"--amount (\S+)", proposal)[1]) + 30) < 3
    said = engineer.run("offset", engineer.name, "--since", since, "--amount", -30, *WHY)
    assert re.search("This (ends|lowers) the open critical", said)


MISTAKES = [
    readings_come_before_their_loads,
    a_file_ten_times_too_large_is_replaced,
    its_import_is_undone_after_the_right_file_came,
    its_conflicts_are_accepted,
    a_level_is_mistyped_and_retyped,
    slips_of_the_finger_are_questioned,
    stray_readings_are_voided,
    a_file_has_two_values_for_one_time,
    an_offset_and_an_exclusion_are_mistyped,
    an_offset_is_dated_four_readings_back,
]


def make_and_mend(engineer, clean, later):
    """Yields each mistake once it is mended, and the two sites agree."""
    for mistake, rows in zip(
        MISTAKES, np.array_split(range(len(later)), len(MISTAKES)), strict=True
    ):
        clean.load(part := later.iloc[rows])
        mistake(engineer, part)
        engineer.assert_equals(clean)
        yield mistake.__name__.replace("_", " ")
