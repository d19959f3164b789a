import json
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from damwatch.config.training import Training
from damwatch.model import version
from damwatch.model.expectation import expectations
from damwatch.model.explain import explain
from damwatch.model.learners.forest import Forest
from damwatch.model.version import Model
from damwatch.records import UserError
from damwatch.training.fit import fit
from damwatch.training.replay import rows
from tests.rig import history, model

SAMPLES = Path(__file__).with_name("samples")


@cache
def whole():
    """The MLP hears every member, so all of them count in its predictions."""
    return fit(history().only(slice(None, None, 5)), Training(budget=0.1, combiners=("mlp",)))


def test_a_saved_version_holds_no_pickle_and_predicts_the_same(tmp_path):
    whole().save(tmp_path / "model.npz")
    loaded, x = Model.load(tmp_path / "model.npz"), rows(whole(), history())
    assert loaded.expect(x) == whole().expect(x)
    assert loaded.version == whole().version
    with zipfile.ZipFile(tmp_path / "model.npz") as archive:
        assert all(b"'|O'" not in archive.read(name)[:128] for name in archive.namelist())


def test_side_by_side_each_model_expects_what_it_does_alone():
    short = fit(history().only(slice(0, 700, 3)), Training(budget=0.1, combiners=("vote",)))
    models = [whole(), short, whole().shifted(0, 2.0)]
    x = rows(whole(), history())[-6:].reshape(3, 2, -1) * 1.01  # beyond the trained level
    alone = [each.expect(own) for each, own in zip(models, x, strict=True)]
    np.testing.assert_allclose(expectations(models, x), alone, atol=1e-9)


def test_predicting_and_explaining_do_without_torch(tmp_path):
    whole().save(tmp_path / "model.npz")
    script = (
        "import sys, pathlib; from damwatch.model.explain import Model, explain;"
        "model = Model.load(pathlib.Path(sys.argv[1])); explain(model, model.background[0]);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.npz"], check=True)


def test_the_record_tells_the_data_the_settings_and_what_each_member_adds():
    record = whole().record
    assert (record.trained_from, record.readings) == (history().times[0], len(history().times[::5]))
    assert list(record.settings) == list(record.weights) == ["hst", "rf", "bigru"]
    assert set(record.scores) == {"hst", "rf", "bigru", "mlp"}
    assert sum(record.weights.values()) == pytest.approx(1)


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.npz")), ids=lambda path: path.name)
def test_a_model_of_each_stored_format_still_predicts_what_it_did(sample):
    stored, then = Model.load(sample), json.loads(sample.with_suffix(".json").read_text())
    assert stored.version == then["version"]
    found = [each[: len(then["expect"][0])] for each in stored.expect(stored.background)]
    np.testing.assert_allclose(found, then["expect"], atol=1e-7)


def test_there_is_a_sample_of_the_current_format():
    assert (SAMPLES / f"format-{version.FORMAT}.npz").exists()


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(version, "FORMAT", version.FORMAT + 1)
        model().save(tmp_path / "model.npz")
    with pytest.raises(UserError, match="newer damwatch"):
        Model.load(tmp_path / "model.npz")


def test_a_damaged_file_is_refused_or_else_is_the_same_model(tmp_path):
    path, rng = tmp_path / "model.npz", np.random.default_rng(0)
    model().save(path)
    sound, refused = path.read_bytes(), 0
    flips = [*rng.integers(0, len(sound), 100), *range(len(sound) - 900, len(sound), 3)]
    for content in (
        b"",
        sound[:999],
        *(sound[:n] + bytes([sound[n] ^ 85]) + sound[n + 1 :] for n in flips),
    ):
        path.write_bytes(content)
        try:
            assert Model.load(path).version == model().version
        except UserError:
            refused += 1
    assert refused > 100


def test_the_forest_predicts_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    x, later = rng.normal(size=(2, 500, 5))
    ours = Forest("abcde", seed=3).fit(x, np.sin(x).sum(1))
    theirs = RandomForestRegressor(**Forest.defaults, random_state=3).fit(x, np.sin(x).sum(1))
    np.testing.assert_allclose(ours.predict(later), theirs.predict(later), atol=1e-12)


def test_shap_values_of_the_whole_ensemble_add_up_and_follow_the_physics():
    x = rows(whole(), history())
    full = x[x[:, whole().columns.index("level_0d")].argmax()]
    base, shares = explain(whole().shifted(0, 2.0), full.tolist())
    assert base + sum(shares.values()) == pytest.approx(whole().predict(full[None])[0] + 2.0)
    assert set(shares) == {"level", "level_history", "temperature", "season", "ageing"}
    assert max(shares, key=shares.get) == "level"


def test_explaining_works_in_a_process_that_had_loaded_shap_before():
    script = "import shap; from damwatch.model.explain import warm_up; warm_up()"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_file_that_numpy_2_1_gave_an_extra_array_still_loads(tmp_path):
    with np.load(SAMPLES / "format-1.npz") as archive:
        np.savez(tmp_path / "model.npz", **archive)
    with (
        zipfile.ZipFile(tmp_path / "model.npz", "a") as file,
        file.open("allow_pickle.npy", "w") as f,
    ):
        np.save(f, False)
    assert Model.load(tmp_path / "model.npz").version == "2d594f1c9b80"
