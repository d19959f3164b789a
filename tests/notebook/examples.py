"""Runs the examples of docs/python.md in a new process, and checks that they leave it as it was."""

import logging
import os
import random
import re
import signal
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas  # noqa: F401
import threadpoolctl


def state():
    root = logging.getLogger()
    return {
        "logging": (root.level, list(root.handlers), logging.root.manager.disable),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "seeds": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "numpy": np.geterr(),
        "path": list(sys.path),
    }


threadpoolctl.threadpool_limits(3)
pools = {each["filepath"] for each in threadpoolctl.threadpool_info()}
before = state()
import damwatch  # noqa: E402

assert [name for name in sys.modules if name.startswith("damwatch")] == ["damwatch"]

names = {}
page = Path(damwatch.__file__).parents[1] / "docs/python.md"
for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
    exec(example, names)
    changed = [key for key, value in state().items() if value != before[key]]
    assert not changed, f"{changed} changed in:\n{example}"
    if "damwatch.fit" in example:  # torch is loaded now, and `backtest` trains again
        import torch

        torch.set_num_threads(3)
        seed = torch.get_rng_state()

assert torch.get_num_threads() == 3
assert torch.equal(torch.get_rng_state(), seed)
assert {p["num_threads"] for p in threadpoolctl.threadpool_info() if p["filepath"] in pools} == {3}
assert sys.modules["numba"].config.DISABLE_JIT == 2

found, shares, run = names["found"], names["shares"], names["run"]
assert names["outside"].mean() < 0.2
assert names["corrected"].std() < 0.2 * names["later"]["PL1"].std()
assert names["drawdown"].hydrostatic.diff().sum() < -5
assert names["in_service"].hydrostatic.diff().sum() < -5
np.testing.assert_allclose(shares.sum(axis=1), found.expected[:7])
np.testing.assert_allclose(run.predictions.expected, found.expected)
assert run.models["PL1"].record == names["model"].record
assert (len(names["readings"]), len(names["verdicts"])) == (366, 366)
assert (len(names["parts"]), list(names["drifts"].index)) == (366, ["PL1"])
assert abs(names["changes"].change["PL1"]) < 2
assert "PL1" in Path("report.html").read_text()
