"""Posteriors built by hand, and brute-force predictions from their named draws."""

import numpy as np
import pandas as pd

from bayeskit._design.encoding import Encoding, Rows, TermEncoding
from bayeskit._problem import Prior
from bayeskit._results import Block, Draws, Moments, Spread

CENTER = np.array([3.0, -40.0, 0.2, 0.0])
UNIT = np.array([2.0, 0.5, 1.0, 7.0])
TERMS = {"g": (5, (1,)), "h": (3, ())}  # levels, slopes


def n_outputs(family):
    return 3 if family == "categorical" else 1


def make_encoding(family, center=CENTER):
    terms = tuple(
        TermEncoding(name, (0,), pd.RangeIndex(n), np.ones(n), slopes, np.ones(2))
        for name, (n, slopes) in TERMS.items()
    )
    y_center, y_unit = (10.0, 3.0) if family == "gaussian" else (0.0, 1.0)
    prior = Prior("normal", np.ones(4), False, None, 10.0, "normal", 1.0)
    return Encoding(
        family=family,
        predictor_names=tuple("abcd"),
        predictor_columns=np.arange(4),
        center=center,
        unit=UNIT,
        sd=UNIT,
        two_values=np.full((4, 2), np.nan),
        y_center=y_center,
        y_unit=y_unit,
        terms=terms,
        prior=prior,
        calibrated=True,
        fingerprint="",
    )


def make_spread(rng, family, n_draws, sd):
    covariance = []
    for _, slopes in TERMS.values():
        shape = (n_draws, n_outputs(family), 1 + len(slopes))
        sds = sd * rng.lognormal(0, 0.4, shape) * [1, 0.5][: shape[2]]
        rho = rng.uniform(-0.2, 0.8, (*shape[:2], 1, 1))
        correlation = np.where(np.eye(shape[2]), 1, rho)
        covariance.append(sds[..., None] * correlation * sds[..., None, :])
    sigma = rng.lognormal(-1, 0.2, n_draws) if family == "gaussian" else None
    return Spread(tuple(covariance), sigma, rng.lognormal(size=n_draws))


def centred(values, axis):
    if values.shape[axis] == 1:
        return values
    return values - values.mean(axis=axis, keepdims=True)


def make_draws(family, n_draws=4000, sd=1.0):
    rng = np.random.default_rng(0)

    def normal(*shape):
        shape = (*shape, n_outputs(family))
        values = rng.normal(0, 0.6, shape) + rng.normal(0, 0.25, (n_draws, *shape))
        return centred(values, -1)

    effects = tuple(normal(n, 1 + len(slopes)) for n, slopes in TERMS.values())
    stats = {"lp": rng.normal(size=(2, n_draws // 2))}
    spread = make_spread(rng, family, n_draws, sd)
    return Draws(2, normal(), normal(4), effects, spread, stats)


def make_moments(family, n_draws=4000, sd=1.0, projected=False):
    rng = np.random.default_rng(0)
    outputs = n_outputs(family)

    def block(items, effects, own):
        shape = (items, effects, outputs)
        return Block(
            centred(rng.normal(0, 0.6, shape), 2),
            centred(rng.normal(0, 0.1, (*shape, 6)), 2),
            centred(rng.normal(0, 0.2, (*shape, own)), 2),
        )

    scale, basis, coef = np.array([0.5, 1.0, 2.0, 0.7]), None, block(4, 1, 2)
    if projected:
        basis = np.vstack([np.linalg.qr(rng.normal(size=(3, 2)))[0], np.zeros(2)])
        factor = (scale * [1, 1, 1, 0])[:, None, None, None]
        coef = Block(coef.mean, coef.loading, 3 * factor * coef.noise[0])
    effects = tuple(block(n, 1 + len(slopes), 2) for n, slopes in TERMS.values())
    spread = make_spread(rng, family, n_draws, sd)
    return Moments(block(1, 1, 0), coef, basis, scale, effects, spread, n_draws, 7)


def make_rows(n_rows, unseen):
    """Make rows of which about a share ``unseen`` is new in each term."""
    rng = np.random.default_rng(1)
    X = CENTER + UNIT * rng.normal(size=(n_rows, 4))
    X[:, 2:] *= rng.random((n_rows, 2)) < 0.5
    levels = tuple(
        np.where(rng.random(n_rows) < unseen, -1, rng.integers(n, size=n_rows))
        for n, _ in TERMS.values()
    )
    return Rows(X, levels)


def linear_from_names(posterior, rows):
    """Return (draw, row, output) means and variances, from the mapping alone."""

    def get(name, *axes):
        return posterior[name].reshape(posterior.n_draws, *axes, -1)

    (g, h), b = rows.levels, rows.X[:, 1:2]
    mean = get("intercept", 1) + rows.X @ get("coef", 4)
    of_g = get("effect(g)", 5)[:, g] + b * get("effect(b|g)", 5)[:, g]
    mean += (g >= 0)[:, None] * of_g + (h >= 0)[:, None] * get("effect(h)", 3)[:, h]
    first, second = get("sd(g)", 1), b * get("sd(b|g)", 1)
    new_g = first**2 + second**2 + 2 * first * second * get("cor(intercept,b|g)", 1)
    return mean, (g < 0)[:, None] * new_g + (h < 0)[:, None] * get("sd(h)", 1) ** 2
