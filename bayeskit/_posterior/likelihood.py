"""The distribution of an observation, given draws of its linear predictor.

Arrays of the linear predictor are shaped (row, output, draw), in standard units.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bayeskit._posterior.posterior import Posterior
from bayeskit._problem import Floats


def probabilities(logits: Floats, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return the probabilities of the classes; one output is the second class."""
    result = np.empty(logits.shape, dtype)
    with np.errstate(over="ignore"):
        if logits.shape[1] == 1:
            # Quicker than scipy.special.expit, which has no vector instructions.
            np.exp(np.negative(logits, out=result), out=result)
            result += 1
            return np.divide(1, result, out=result)
        np.subtract(logits, logits.max(axis=1, keepdims=True), out=result)
    np.exp(result, out=result)
    result *= 1 / result.sum(axis=1, keepdims=True)
    return result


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


@dataclass(frozen=True)
class Misfit:
    """How badly each draw predicts each row's target."""

    score: Floats  # (row, draw) minus the log density, or log odds against the class
    is_odds: bool

    @classmethod
    def of(cls, posterior: Posterior, linear: Floats, y: NDArray[Any]) -> "Misfit":
        """Score raw targets, or the numbers of classes; ``linear`` is overwritten."""
        units, score = posterior.units, linear[:, 0]
        if units.family == "gaussian":
            variance = posterior.source.noise_variance
            score -= ((y - units.y_center) / units.y_unit)[:, None]
            score *= score
            score *= 0.5 / variance
            score += 0.5 * np.log(2 * np.pi * variance) + np.log(units.y_unit)
        elif units.family == "bernoulli":
            score *= (1.0 - 2 * y)[:, None]
        else:
            own = np.arange(len(y)), y
            score = -linear[own]
            linear[own] = -np.inf
            top = linear.max(axis=1, keepdims=True)
            linear -= top
            score += top[:, 0]
            with np.errstate(over="ignore"):
                score += np.log(np.exp(linear, dtype=np.float32).sum(axis=1))
        return cls(score, units.family != "gaussian")

    def part(self, rows: NDArray[np.bool_]) -> "Misfit":
        """Return some of the rows."""
        return Misfit(self.score[rows], self.is_odds)

    def log_likelihood(self, score: Floats) -> Floats:
        """Return the log likelihoods that some scores stand for."""
        if not self.is_odds:
            return -score
        # Twice as fast as scipy.special.log_expit.
        return -np.maximum(score, 0) - np.log1p(np.exp(-np.abs(score)))
