"""The CPU time of a dam's first training, beside that of release 0.1.0 on the same readings.

    python -m benchmarks.training

The dam is the simulated one of ../shared/whole_dam.py: 24 stations, read daily for five years. Both
get the level and the air temperature, which is all that 0.1.0 can use.
"""

import os
import resource
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT, RELEASE = Path(__file__).parents[1], "2189ed3"
WHOLE_DAM = ROOT.parent / "shared/whole_dam.py"
SETTINGS = '[loads]\nlevel = "reservoir"\ntemperature = "air"\n[training]\njobs = 1\n'


def cpu_seconds(checkout: Path, site: Path) -> float:
    """Of `damwatch train`, the start of Python included."""
    dam = runpy.run_path(str(WHOLE_DAM))
    stations = list(dam["STATIONS"].index)
    site.mkdir()
    table = dam["Dam"](1).table.loc[: dam["TRAIN_UNTIL"], ["reservoir", "air", *stations]]
    table.to_csv(site / "readings.csv")
    (site / "config.toml").write_text(SETTINGS + "".join(f"[instruments.{n}]\n" for n in stations))

    def damwatch(*arguments: str) -> float:
        command = [sys.executable, "-m", "damwatch", *arguments, "--config", "config.toml"]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        subprocess.run(command, cwd=site, env=environment, check=True, stdout=subprocess.DEVNULL)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    before = damwatch("import", "readings.csv")
    return damwatch("train") - before


def first_training() -> tuple[float, float]:
    """Seconds of CPU: this checkout's, and the release's. It needs git, and `WHOLE_DAM`."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        archive = subprocess.check_output(["git", "archive", RELEASE, "damwatch"], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        return cpu_seconds(ROOT, folder / "ours"), cpu_seconds(folder, folder / "theirs")


if __name__ == "__main__":
    if not WHOLE_DAM.exists():
        sys.exit("there is no ../shared beside the checkout")
    ours, theirs = first_training()
    print(f"{ours:.0f} s of CPU, {ours / theirs:.2f} of release 0.1.0's {theirs:.0f} s")
