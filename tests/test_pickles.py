"""Saved models load in other processes and later versions."""

import io
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeskit as bk
from bayeskit._estimators import base
from tests.pickles.write import FOLDER, predictions, small_fits, training_data


@pytest.fixture(scope="module")
def models():
    return small_fits("nuts") + small_fits("approx")


@pytest.mark.parametrize("inference", ["nuts", "approx"])
@pytest.mark.parametrize("name", [n for n in bk.__all__ if n.endswith("Regression")])
@pytest.mark.parametrize("pickle_format", range(1, base.PICKLE_FORMAT + 1))
def test_stored_pickle_predicts_as_it_did(pickle_format, name, inference):
    path = FOLDER / f"format_{pickle_format}" / f"{name}_{inference}.pkl"
    model = pickle.loads(path.read_bytes())
    expected = np.loadtxt(path.with_suffix(".txt"))
    assert_allclose(predictions(model), expected, rtol=1e-6)
    assert np.isfinite(bk.summary(model)["mean"]).all()


def test_newer_format_is_refused(models, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base, "PICKLE_FORMAT", base.PICKLE_FORMAT + 1)
        saved = pickle.dumps(models[0])
    with pytest.raises(ValueError, match=r"newer bayeskit.*Upgrade"):
        pickle.loads(saved)


def test_pickle_holds_no_rows_paths_or_library_objects(models):
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert module.split(".")[0] in {"bayeskit", "numpy", "builtins"}
            return super().find_class(module, name)

    X, y = training_data()
    for model in models:
        expected = predictions(model)  # first, in case this fills a cache
        saved = pickle.dumps(model)
        assert_array_equal(predictions(Strict(io.BytesIO(saved)).load()), expected)
        assert not any(value.tobytes() in saved for value in np.append(X["x"], y))
        for folder in (tempfile.gettempdir(), Path(bk.__file__).parent):
            assert f"{folder}/".encode() not in saved


def test_new_process_predicts_without_an_engine(models):
    script = """
import pickle, sys
from tests.pickles.write import predictions
sys.modules["bayeskit._nuts.sampler"] = sys.modules["bayeskit._approx"] = None
pickle.dump(list(map(predictions, pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        input=pickle.dumps(models),
        cwd=FOLDER.parents[1],
    )
    for model, found in zip(models, pickle.loads(output), strict=True):
        assert_array_equal(found, predictions(model))


def test_joblib_carries_pipelines(tmp_path):
    X, y = training_data()
    X, y = X[["x", "b"]], y > 0
    model = make_pipeline(
        StandardScaler(), bk.BayesianLogisticRegression(random_state=0)
    )
    serial, parallel = (
        cross_validate(model, X, y, cv=2, return_estimator=True, n_jobs=n)["estimator"]
        for n in (1, 2)
    )
    joblib.dump(parallel[0], tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(loaded.predict_proba(X), serial[0].predict_proba(X))
