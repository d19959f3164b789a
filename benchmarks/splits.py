"""The records on which models are tried, each with the day on which its training ends."""

import sys
from collections.abc import Callable, Iterator
from datetime import UTC
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import gravity_dam
from damwatch.cli.options import moment
from damwatch.dam import Dam, Instrument, Loads
from damwatch.demo.simulate import START, simulate
from damwatch.ingest import files
from damwatch.records import DAY, HOUR, YEAR, Reading
from damwatch.training.history import Archive, History

DATA = Path(__file__).parents[2] / "shared/data"
ICOLD = [(2000, 2003), (2000, 2005), (2000, 2007), (2002, 2007), (2004, 2008), (2006, 2008)]
MOEHNE = [("2014-10-01", "2016-12-31"), ("2015-06-01", "2018-06-30"), ("2014-10-01", "2018-12-31")]
REAL = ["arch", "crack", "piezometers", "seepage", "Möhne", "wells"]
WELLS = {"usa": 2016, "netherlands": 2015, "sweden-2": 2015}


class Split(NamedTuple):
    group: str
    dam: Dam
    readings: list[Reading]
    until: float

    def histories(self) -> tuple[History, History]:
        """For training, less frozen readings as in the daemon; and for testing."""
        (name,), archive = self.dam.instruments, Archive(self.dam, self.readings)
        record = archive.record(name, self.readings)
        past = record.times <= self.until
        return archive.sound(record.only(past), ()), record.only(~past)


@cache
def _read(file: str, channels: tuple[str, ...]) -> list[Reading]:
    return files.read(DATA / file, list(channels), UTC).readings


def real(group: str, file: str, loads: Loads, name: str, period: tuple, unit: str = "mm") -> Split:
    dam = Dam(loads=loads, instruments={name: Instrument(unit=unit)})
    start, until, end = (moment("", date, UTC) for date in period)
    readings = _read(file, tuple(dam.channels))
    kept = [r for r in readings if r.time <= end and (r.time >= start or r.channel != name)]
    return Split(group, dam, kept, until)


def simulated(group: str, years: int, every: float, seed: int) -> Split:
    """Loads are read at least daily, as at a real dam."""
    step, name = min(every, DAY), f"PL13-{1 + seed % 3}"
    simulation = simulate(years + 3, step, seed=seed)
    dam = Dam(loads=simulation.dam.loads, instruments={name: Instrument()})
    readings = [
        r for r in simulation.readings() if r.channel != name or (r.time - START) % every == 0
    ]
    return Split(group, dam, readings, START + years * YEAR)


def gravity(seed: int) -> Split:
    """A station of the simulated gravity dam, trained on 3 to 8 years and tested on 3."""
    years, name = 3 + seed % 6, f"B1-{1 + seed // 6 % 3}"
    simulation = gravity_dam.GravityDam(2, years + 3, seed=seed)
    dam = Dam(loads=simulation.dam.loads, instruments={name: Instrument()})
    readings = [r for r in simulation.readings() if r.channel in dam.channels]
    return Split("simulated gravity dam", dam, readings, gravity_dam.START + years * YEAR)


def splits(wanted: list[str], icold: list[tuple[int, int]] = ICOLD) -> list[Callable[[], Split]]:
    """A maker of each split whose group has one of the words, or of all. `icold` has the first
    and the last year of each training of the arch's displacements."""
    makers = [*_real(icold), *_simulated()]
    return [make for make in makers if not wanted or any(word in make.args[0] for word in wanted)]


def _years(trainings: list[tuple[int, int]]) -> list[tuple[str, str, str]]:
    return [(f"{a}-01-01", f"{b}-12-31", f"{b + 3}-12-31") for a, b in trainings]


def _real(icold: list[tuple[int, int]]) -> Iterator[partial]:
    if not DATA.exists():
        print("skipped the real records: there is no ../shared/data", file=sys.stderr)
        return
    arch = Loads(level="Water_Level", temperature="Tb")
    lines = {"arch crest": "CB2_236_196", "arch foundation": "CB3_195_161", "crack meter": "C4_C5"}
    for group, name in lines.items():
        yield from (
            partial(real, group, "icold2022.xlsx", arch, name, own) for own in _years(icold)
        )
    for name in "PZCB2", "PZCB3":  # the drains were cleaned in 2008, and both really changed
        for year in 2003, 2005:
            period = "2000-01-01", f"{year}-12-31", "2007-12-31"
            yield partial(real, "piezometers", "icold2022.xlsx", arch, name, period)
    wet = Loads(level="Water_Level", temperature="Tb", rainfall="Rainfall")
    for period in _years(ICOLD[1:5]):
        yield partial(real, "seepage", "icold2022.xlsx", wet, "Seepage", period, "l/min")
    gravity = Loads(level="Waterlevel", temperature="Temperature")
    for period in MOEHNE:
        yield partial(real, "Möhne", "moehne.csv", gravity, "RAD_Lot", (*period, "2019-12-31"))
    for well, year in WELLS.items():
        level, pan = "level" if well == "usa" else None, {"evaporation": "evaporation"}
        loads = Loads(level=level, temperature="air", rainfall="rain", others=pan)
        period = "2000-01-01", f"{year}-12-31", "2021-12-31"
        yield partial(real, "wells", f"wells/{well}.csv", loads, "head", period)


def _simulated() -> Iterator[partial]:
    for rate, every in {"hourly": HOUR, "daily": DAY, "monthly": 30 * DAY}.items():
        for years in 2, 20:
            for seed in range(100, 104):
                yield partial(simulated, f"simulated {rate}, {years} y", years, every, seed)
