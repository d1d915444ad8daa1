"""The distribution of an observation, given draws of its linear predictor.

Arrays of the linear predictor are shaped (row, output, draw), in standard units.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeskit._posterior.posterior import Posterior
from bayeskit._problem import Floats


def probabilities(logits: NDArray[Any]) -> NDArray[Any]:
    """Turn logits into probabilities, in place; one output is the second class."""
    if logits.shape[1] == 1:
        # Quicker than scipy.special.expit, which has no vector instructions.
        with np.errstate(over="ignore"):
            np.exp(np.negative(logits, out=logits), out=logits)
        logits += 1
        return np.reciprocal(logits, out=logits)
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def observe(linear: Floats, sigma: Floats | None, rng: np.random.Generator) -> Floats:
    """Draw targets in standard units, or an indicator for each output's class."""
    if sigma is not None:
        return linear + sigma * rng.standard_normal(linear.shape)
    chance = probabilities(linear)
    point = rng.random((len(chance), 1, chance.shape[2]))
    if chance.shape[1] == 1:
        return (point < chance).astype(np.float64)
    chosen = (point >= chance[:, :-1].cumsum(axis=1)).sum(axis=1, keepdims=True)
    return (chosen == np.arange(chance.shape[1])[:, None]).astype(np.float64)


def log_likelihood(posterior: Posterior, linear: Floats, y: NDArray[Any]) -> Floats:
    """Return (row, draw) log densities of raw targets, or of the numbers of classes."""
    units = posterior.units
    if units.family == "gaussian":
        variance = posterior.source.noise_variance
        result = linear[:, 0] - ((y - units.y_center) / units.y_unit)[:, None]
        result *= result
        result *= -0.5 / variance
        result -= 0.5 * np.log(2 * np.pi * variance) + np.log(units.y_unit)
        return result
    if units.family == "bernoulli":
        margin = linear[:, 0] * (2.0 * y - 1)[:, None]
        return np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))
    logits = linear - linear.max(axis=1, keepdims=True)
    return logits[np.arange(len(y)), y] - np.log(np.exp(logits).sum(axis=1))
