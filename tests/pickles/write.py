"""Store a small fit of each estimator, with its predictions, for later versions.

Run ``python -m tests.pickles.write`` once after raising the pickle format. It writes a
folder for that format; those of earlier formats stay, and must keep loading.
"""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

import bayeskit as bk
from bayeskit._estimators.base import PICKLE_FORMAT

FOLDER = Path(__file__).parent
NEW_ROWS = pd.DataFrame(
    {
        "x": [-1.0, 0.0, 0.5, 2.0],
        "b": [0, 1, 1, 0],
        "g": ["a", "c", "new", None],
        "h": [1, 2, 1, 2],
    }
)


def training_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=120),
            "b": rng.integers(2, size=120),
            "g": rng.choice(np.array(["a", "b", "c", None]), 120),
            "h": rng.integers(1, 3, size=120),
        }
    )
    return X, (X["x"] - X["b"] + (X["g"] == "a") + rng.normal(size=120)).to_numpy()


def small_fits(inference):
    X, y = training_data()
    flat = X[["x", "b"]]
    options = {"inference": inference, "n_draws": 20, "n_chains": 2, "random_state": 0}
    grouped = {
        "group_col": ["g", ("g", "h")],
        "varying_slopes": {"g": ["x"]},
        **options,
    }
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [
            bk.BayesianLogisticRegression(**options).fit(flat, np.digitize(y, [-1, 0])),
            bk.BayesianLinearRegression(prior_scale="learn", **options).fit(flat, y),
            bk.HierarchicalLogisticRegression(**grouped).fit(X, y > 0),
            bk.HierarchicalLinearRegression(**grouped).fit(X, y),
        ]


def predictions(model):
    X = NEW_ROWS[model.feature_names_in_]
    if is_classifier(model):
        return model.predict_proba(X)
    return np.column_stack(model.predict(X, return_std=True))


if __name__ == "__main__":
    folder = FOLDER / f"format_{PICKLE_FORMAT}"
    folder.mkdir()
    for inference in ("nuts", "approx"):
        for model in small_fits(inference):
            path = folder / f"{type(model).__name__}_{inference}.pkl"
            path.write_bytes(pickle.dumps(model, protocol=5))
            np.savetxt(path.with_suffix(".txt"), predictions(model))
