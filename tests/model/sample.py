"""Write the sample of the present model format: `python -m tests.model.sample`.
Never run it for a format that has been released."""

import json
from pathlib import Path

import numpy as np

from damwatch.config.training import Training
from damwatch.model.version import FORMAT
from damwatch.training.fit import fit
from tests.model.kit import RAIN, heated, series, wander

if __name__ == "__main__":
    record, more = heated(3), {"rainfall": RAIN, "level:tail": 10 + wander(8, 20)}
    record.loads.update({name: series(name, values) for name, values in more.items()})
    model = fit(record.only(slice(0, 1500, 12)), Training(budget=0.3, combiners=("vote",)))
    path = Path(__file__).with_name("samples") / f"format-{FORMAT}.npz"
    model.save(path)
    expected = np.round(model.expect(model.background), 9).tolist()
    path.with_suffix(".json").write_text(json.dumps({"version": model.version, "expect": expected}))
