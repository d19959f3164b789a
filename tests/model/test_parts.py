from functools import cache
from pathlib import Path

import numpy as np
import pytest

from damwatch.config.training import Training
from damwatch.model.parts import parts, reference
from damwatch.model.version import Model
from damwatch.records import YEAR
from damwatch.training.fit import fit
from damwatch.training.history import History
from tests.model.kit import AIR, LEVEL, RAIN, TIMES, lagged, scatter, series, wander

SAMPLES = sorted(Path(__file__).with_name("samples").glob("*.npz"))
SETTLED = 200  # days, after which the true lags have forgotten their start
TAILWATER = 20 + lagged(wander(7, 20), 5)
TRUE = {
    "hydrostatic": 0.03 * (LEVEL - LEVEL.min()) ** 2 - 0.5 * (TAILWATER - TAILWATER.min()),
    "thermal": -0.4 * (lagged(AIR, 20) - AIR.mean()),
    "other": 0.3 * (lagged(RAIN, 16) - RAIN.mean()),
    "irreversible": 0.5 * (TIMES - TIMES[SETTLED]) / YEAR,
}


@cache
def known():
    """A model of a dam with those parts, and its factors at every time."""
    given = {"level": LEVEL, "temperature": AIR, "rainfall": RAIN, "level:tail": TAILWATER}
    loads = {name: series(name, values) for name, values in given.items()}
    history = History("PL1", TIMES, 7 + sum(TRUE.values()) + scatter(1, 0.05), loads)
    model = fit(history.only(slice(SETTLED, None, 4)), Training(budget=0.05, members=()))
    return model, model.factors.at(loads, TIMES)


@pytest.mark.parametrize("name", TRUE)
def test_each_part_of_a_known_dam_is_found_with_its_zero(name):
    error = (getattr(parts(*known()), name) - TRUE[name])[SETTLED:]
    assert error.std() < 0.15 * TRUE[name].std()
    assert abs(error.mean()) < 0.05 * np.ptp(TRUE[name])


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_the_parts_of_each_stored_format_add_up_to_the_whole_ensemble(sample):
    model = Model.load(sample)
    x = model.background.copy()
    x[:, 0] += 20  # years, so that every shift has happened
    assert not np.allclose(model.predict(x), model.ensemble.regression.predict(x) + model.shift)
    np.testing.assert_allclose(sum(parts(model, x)), model.predict(x), atol=1e-10)
    at_rest = parts(model, reference(model)[None])
    np.testing.assert_allclose([at_rest.hydrostatic, at_rest.thermal, at_rest.other], 0, atol=1e-10)


def test_an_accepted_shift_is_irreversible_from_its_date_and_changes_no_other_part():
    model, x = known()
    change = np.subtract(parts(model.shifted(TIMES[900], 2.5), x), parts(model, x))
    np.testing.assert_allclose(change[:4], 0, atol=1e-10)
    np.testing.assert_allclose(change[4], np.where(TIMES[900] <= TIMES, 2.5, 0), atol=1e-10)


def test_no_rows_have_no_parts():
    model, x = known()
    assert parts(model, x[:0]).expected.shape == (0,)
