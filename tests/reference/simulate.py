"""Seeded data from known multilevel models."""

import numpy as np
import pandas as pd
from scipy.special import expit


def levels(rng, n_rows, n_levels, imbalance=0.0):
    """Shuffled labels in which every level occurs; sizes fall as rank**-imbalance."""
    if not imbalance:
        return rng.permutation(np.arange(n_rows) % n_levels)
    share = np.arange(1, n_levels + 1) ** -float(imbalance)
    rest = rng.choice(n_levels, n_rows - n_levels, p=share / share.sum())
    return rng.permutation(np.concatenate([np.arange(n_levels), rest]))


def outcome(rng, linear, family):
    """A target for (row, output) linear predictors."""
    if family == "gaussian":
        return linear[:, 0] + rng.normal(size=len(linear))
    if family == "bernoulli":
        return rng.binomial(1, expit(linear[:, 0]))
    return np.argmax(linear + rng.gumbel(size=linear.shape), axis=1)


def simulate(
    n_rows,
    n_predictors=2,
    groups=None,
    *,
    family="bernoulli",
    sd=0.8,
    slope_sd=0.0,
    imbalance=0.0,
    correlation=0.3,
    n_real=None,
    signal=1.0,
    intercept=-0.4,
    seed=0,
):
    """Predictors x0, x1, ..., a column for each of ``{name: n_levels}``, and a target.

    A name such as ``"school:class"`` draws the last column's labels afresh within the
    others. The slope of x0 varies by ``slope_sd`` in every term. Only the first
    ``n_real`` predictors matter. Predictors differ in mean and spread, so that a fault
    in units cannot hide.
    """
    rng = np.random.default_rng(seed)
    n_outputs = 3 if family == "categorical" else 1
    standard = rng.normal(size=(n_rows, n_predictors)) * np.sqrt(1 - correlation)
    standard += rng.normal(size=(n_rows, 1)) * np.sqrt(correlation)
    n_real = n_real or n_predictors
    coef = rng.normal(size=(n_real, n_outputs)) * signal / np.sqrt(n_real)
    linear = intercept + standard[:, :n_real] @ coef

    position = np.arange(n_predictors)
    raw = standard * 2.0 ** (1 - position % 3) + 1.0 + position % 4
    X = pd.DataFrame(raw, columns=[f"x{k}" for k in position])
    for name, n_levels in (groups or {}).items():
        columns = name.split(":")
        X[columns[-1]] = levels(rng, n_rows, n_levels, imbalance)
        index = X.groupby(columns).ngroup().to_numpy()
        effects = rng.normal(size=(2, index.max() + 1, n_outputs))
        linear += sd * effects[0, index]
        if slope_sd:
            slopes = slope_sd * (0.6 * effects[0] + 0.8 * effects[1])
            linear += slopes[index] * standard[:, :1]
    y = outcome(rng, linear, family)
    return X, pd.Series(50 + 4 * y if family == "gaussian" else y, name="y")
