import os
import subprocess
import sys
from pathlib import Path

from damwatch.cli import main
from tests.rig import TOP
from tests.scenario.kit import table

SETTINGS = """
site.name = "Example dam"
loads = { level = "reservoir", temperature = "air" }
instruments.PL1.unit = "mm"
training = { budget = 0.1, members = [], combiners = ["linear"], jobs = 1 }
"""


def test_the_manuals_examples_work_and_leave_the_process_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = table().loc["2011":"2013-02"].rename(columns={TOP: "PL1"}).tz_localize(None)
    record.to_csv("history.csv")
    record.loc[:"2012"].to_csv("stored.csv")
    Path("config.toml").write_text(SETTINGS)
    assert main(["import", "stored.csv"]) == main(["train"]) == 0
    # What this process's own imports have set would hide a change there.
    environment = {"PYTHONPATH": str(Path(__file__).parents[2]), "PATH": os.environ["PATH"]}
    environment["NUMBA_DISABLE_JIT"] = "2"  # saves seconds, and a change to True would show
    script = Path(__file__).with_name("examples.py")
    subprocess.run([sys.executable, script], env=environment, check=True)
