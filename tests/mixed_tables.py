"""A small table with every kind of column, and fits of it that tests share."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning

import bayeskit as bk

N_ROWS = 240
PREDICTORS = ["dose", "age", "urban"]

every_engine = pytest.mark.parametrize("inference", ["nuts", "approx"])
every_target = pytest.mark.parametrize("target", ["two", "three", "number"])


def table(target="two"):
    """Return the predictors and two crossed group columns, and the chosen target."""
    rng = np.random.default_rng(0)
    clinic, batch = rng.integers(12, size=N_ROWS), rng.integers(6, size=N_ROWS)
    X = pd.DataFrame(
        {
            "dose": rng.normal(5, 2, N_ROWS),
            "age": rng.normal(50, 10, N_ROWS),
            "urban": rng.integers(2, size=N_ROWS).astype(float),
            "clinic": np.array(list("abcdefghijkl"))[clinic],
            "batch": batch,
        },
        index=pd.Index(1000 + np.arange(N_ROWS), name="patient"),
    )
    score = 0.4 * (X["dose"] - 5) - 0.03 * (X["age"] - 50) + rng.logistic(size=N_ROWS)
    score += X["urban"] * rng.normal(0.8, 0.7, 12)[clinic]
    score += rng.normal(size=12)[clinic] + rng.normal(0, 0.7, 6)[batch]
    if target == "number":
        return X, 100 + 7 * score.to_numpy()
    cuts = [0] if target == "two" else [-0.7, 1]
    return X, np.array(["low", "mid", "top"])[np.digitize(score, cuts)]


def estimator(target, inference, grouped=True, **options):
    options = {"inference": inference, "n_draws": 500, "random_state": 0, **options}
    if grouped:
        options = {
            "group_col": ["clinic", "batch"],
            "varying_slopes": {"clinic": ["urban"]},
            **options,
        }
    name = "Hierarchical" if grouped else "Bayesian"
    name += "LinearRegression" if target == "number" else "LogisticRegression"
    return getattr(bk, name)(**options)


def fitted(target, inference, grouped=True):
    """Return a fit with its X and y. Its draws are checked as they are."""
    return _fitted(target, inference, grouped)


@cache
def _fitted(target, inference, grouped):
    X, y = table(target)
    X = X if grouped else X[PREDICTORS]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return estimator(target, inference, grouped).fit(X, y), X, y


def draws_of(model, name, *axes):
    """Return (draw, *axes, output) draws of a named parameter."""
    return model.posterior_[name].reshape(model.posterior_.n_draws, *axes, -1)


def linear_by_hand(model, X):
    """Return (draw, row, output) draws for known levels, from ``posterior_`` alone."""
    predictors = X[list(model.predictor_names_)].to_numpy()
    linear = predictors @ draws_of(model, "coef", predictors.shape[1])
    linear += draws_of(model, "intercept", 1)
    for term, levels in model.levels_.items():
        index = levels.get_indexer(X[term])
        linear += draws_of(model, f"effect({term})", len(levels))[:, index]
        for column in model.predictor_names_:
            if (name := f"effect({column}|{term})") in model.posterior_:
                slopes = draws_of(model, name, len(levels))[:, index]
                linear += X[[column]].to_numpy() * slopes
    return linear


def mean_by_hand(model, X):
    linear = linear_by_hand(model, X)
    if not hasattr(model, "classes_"):
        return linear
    return expit(linear) if linear.shape[2] == 1 else softmax(linear, axis=2)
