"""Prediction from loads alone, on real dams: python -m benchmarks.icold [OUT]

1. The task of the 16th ICOLD Benchmark Workshop, by the commands: train on 2000 to 2012, and
   predict 2013 to 2017. The file has no readings of those years, so the same task is scored five
   years earlier. OUT, a folder, keeps the predictions and a crew's table.
2. Plans that give only the level: how often the band holds the real reading.
"""

import io
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import damwatch
from benchmarks.splits import DATA
from damwatch.cli import main
from damwatch.records import YEAR
from damwatch.scenario.past import LoadRecord

UNITS = {"CB2_236_196": "mm", "CB3_195_161": "mm", "C4_C5": "mm"}
UNITS |= {"PZCB2": "m", "PZCB3": "m", "Seepage": "l/min"}
LOADS = {"level": "Water_Level", "temperature": "Tb", "rainfall": "Rainfall"}
PLAN_DAYS = 91


def command(*arguments: object) -> str:
    with redirect_stdout(io.StringIO()) as said:
        assert main([str(each) for each in arguments]) == 0
    return said.getvalue()


def task(table: pd.DataFrame, last: int, folder: Path) -> pd.DataFrame:
    """The predictions of the five years after `last`, with the readings where there are any."""
    folder.mkdir(parents=True)
    lines = ['site.name = "ICOLD arch"', "training.jobs = 1"]
    lines += [f'loads.{kind} = "{channel}"' for kind, channel in LOADS.items()]
    lines += [f'instruments.{name}.unit = "{unit}"' for name, unit in UNITS.items()]
    (config := folder / "config.toml").write_text("\n".join(lines))
    table.loc[: str(last)].to_csv(folder / "history.csv")
    table.loc[str(last + 1) : str(last + 5), [*LOADS.values()]].to_csv(folder / "loads.csv")
    command("import", folder / "history.csv", "--config", config)
    command("train", "--config", config)
    out = folder / "predictions.csv"
    print(command("predict", folder / "loads.csv", "--out", out, "--config", config), end="")
    drawdown = "--drawdown", 15, "--over", "30d", "--table", folder / "crew.html"
    command("predict", *drawdown, "--config", config)
    found = pd.read_csv(out, parse_dates=["time"])
    observed = table[[*UNITS]].melt(var_name="instrument", ignore_index=False).reset_index()
    return found.merge(observed, how="left")


def scores(found: pd.DataFrame) -> dict[str, float]:
    read = found.dropna(subset="value")
    return {
        "half band": (found.upper - found.expected).median(),
        "extrapolating, %": 100 * found.quality.str.contains("extrapolating").mean(),
        "readings": len(read),
        "RMSE": ((read.value - read.expected) ** 2).mean() ** 0.5,
        "their deviation": read.value.std(),
        "in band, %": 100 * read.value.between(read.lower, read.upper).mean(),
    }


def cut(model: damwatch.Model, end: pd.Timestamp, years: float) -> damwatch.Model:
    """The model, with only so many years of loads, up to `end`."""
    first, last = end.timestamp() - years * YEAR, end.timestamp()
    past = {
        name: LoadRecord._make(own.only((first <= own.times) & (own.times <= last)) for own in both)
        for name, both in model._past.items()
    }
    return damwatch.Model(model.target, model.timezone, model._dam, model._model, past)


def level_only(model: damwatch.Model, table: pd.DataFrame, level: str, years: float) -> dict:
    """Plans of a quarter, one after another, over the years after training."""
    name, plans = model.target, []
    later = table.loc[model.record["trained_until"] : table[name].last_valid_index()][1:]
    for start in range(0, len(later), PLAN_DAYS):
        plan = later[start : start + PLAN_DAYS]
        known = cut(model, plan.index[0] - pd.Timedelta(hours=1), years)
        plans.append((known.predict(plan), known.predict(plan[[level]])))
    given, planned = map(pd.concat, zip(*plans, strict=True))
    value = later[name].dropna()
    halves = [each.upper - each.expected for each in (given, planned)]

    def inside(band: pd.DataFrame, half: pd.Series) -> float:
        return 100 * ((value - band.expected).abs() <= half)[value.index].mean()

    return {
        "readings": len(value),
        "all loads, %": inside(given, halves[0]),
        "level only, %": inside(planned, halves[1]),
        "if not widened, %": inside(planned, halves[0]),
        "times as wide": (halves[1] / halves[0]).mean(),
    }


def show(title: str, rows: dict) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).T.dropna(axis=1).to_string(float_format='%.3g')}")


def run(folder: Path) -> None:
    table = pd.read_excel(DATA / "icold2022.xlsx", index_col="Date", engine="calamine")
    table = table.tz_localize("UTC").rename_axis("time")
    for last in 2012, 2007:
        found = task(table, last, folder / str(last)).groupby("instrument", sort=False)
        show(f"{last + 1} to {last + 5}", {name: scores(own) for name, own in found})

    site, rows = damwatch.Site(folder / "2007/config.toml"), {}
    command("import", folder / "2007/loads.csv", "--config", folder / "2007/config.toml")
    for name in UNITS:
        for years in (20, 5, 2) if name == "CB2_236_196" else (20,):
            rows[name, years] = level_only(site.model(name), table, "Water_Level", years)
    gravity = pd.read_csv(DATA / "moehne.csv", index_col=0, parse_dates=True).tz_localize("UTC")
    gravity.loc[:"2014-09", "RAD_Lot"] = np.nan  # out of step with the temperature
    trained = gravity.assign(RAD_Lot=gravity.RAD_Lot[:"2016"])
    model = damwatch.fit(trained, "RAD_Lot", level="Waterlevel", temperature="Temperature")
    rows["Möhne", 20] = level_only(model, gravity, "Waterlevel", 20)
    show("Only the level is planned; by instrument, and the most years of stored loads", rows)


if __name__ == "__main__":
    if not DATA.exists():
        sys.exit("there is no ../shared/data: see docs/data.md")
    with TemporaryDirectory() as scratch:
        run(Path(sys.argv[1] if sys.argv[1:] else scratch))
