"""Two-class probabilities averaged over draws.

Looking up a line in a table is twice as fast as ``exp``, and fifty times as fast as
the logistic-normal integral. Rows too extreme for the tables are computed directly.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, logsumexp

from bayeskit._logistic_normal import log_mean_expit
from bayeskit._posterior.softmax import log_mean_softmax
from bayeskit._problem import Floats

_REACH = 32  # tables cover arguments up to this size
_STRIDE = 2 * _REACH  # from one curve of a table to the next
_N_SHAPES = 64  # steps from the logistic curve to the normal one
_LOGISTIC_VARIANCE = np.pi**2 / 3
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class _Table:
    """Piecewise linear curves laid end to end, starting at minus the reach."""

    step: float  # a power of two
    intercept: Floats
    slope: Floats

    @classmethod
    def through(cls, curves: Floats, step: float) -> "_Table":
        slope = np.gradient(curves, step, axis=1)
        slope[:, [0, -1]] = 0
        # Raised so that each line has the curve's mean over its cell.
        value = curves + np.pad(np.diff(curves, 2), [(0, 0), (1, 1)]) / 24
        x = np.arange(curves.size) * step - _REACH
        return cls(step, value.ravel() - slope.ravel() * x, slope.ravel())

    def row_means(self, x: Floats) -> Floats:
        # Adding this rounds x to a multiple of the step and leaves the multiple in the
        # low bits, which is quicker than a cast.
        rounder = np.float64(1.5 * 2**52 * self.step)
        first_cell = (rounder - _REACH).view(np.int64)
        cell = (x + rounder).view(np.int64)
        cell -= first_cell
        found = self.intercept.take(cell, mode="clip")
        level = np.vecdot(found, np.ones(x.shape[1]))
        rise = np.vecdot(self.slope.take(cell, mode="clip", out=found), x)
        return (level + rise) / x.shape[1]


@cache
def _logistic_table() -> _Table:
    step = 2.0**-12
    return _Table.through(expit(np.arange(-_REACH, _REACH, step))[None], step)


@cache
def _blurred_table() -> _Table:
    """Tabulate the logistic-normal integral, rescaled to the logistic's spread.

    Curve i has a share i / _N_SHAPES of its variance from the normal.
    """
    step = 2.0**-4
    logistic_share = np.maximum(np.linspace(1, 0, _N_SHAPES + 1), 1e-9)[:, None]
    mean = np.arange(-_REACH, _REACH, step) / np.sqrt(logistic_share)
    variance = _LOGISTIC_VARIANCE * (1 / logistic_share - 1)
    return _Table.through(np.exp(log_mean_expit(mean, variance)), step)


def log_proba_of_draws(logit: Floats) -> Floats:
    """Return (row, class) log mean probabilities of (row, draw) logits.

    The error of a probability is below 1e-9, and near 1e-11 for 4,000 draws.
    """
    result, extreme = _logs(_logistic_table().row_means(logit), floor=1e-6)
    # The table's rounding fails for logits beyond 1e12.
    extreme |= np.abs(logit[:, :4]).max(axis=1) > 1e6
    if extreme.any():
        result[extreme] = log_mean_softmax(logit[extreme, None])
    return result


def log_proba_of_blurred_draws(logit: Floats, variance: Floats) -> Floats:
    """Return the same with normal noise of a (row or 1, draw) variance integrated out.

    The error of a probability is below 2e-4, and near 1e-5 for 4,000 draws.
    """
    logistic_share = _LOGISTIC_VARIANCE / (variance + _LOGISTIC_VARIANCE)
    # Rounding up or down by an even sequence interpolates between curves on average.
    dither = np.arange(logit.shape[1]) * _GOLDEN % 1
    curve = np.floor(_N_SHAPES + dither - _N_SHAPES * logistic_share)
    x = logit * np.sqrt(logistic_share)
    np.clip(x, 1 - _REACH, _REACH - 1, out=x)
    x += _STRIDE * curve
    result, extreme = _logs(_blurred_table().row_means(x), floor=1e-9)
    if extreme.any():
        variance = np.broadcast_to(variance, logit.shape)[extreme]
        result[extreme] = log_proba_of_normals(
            logit[extreme], variance, np.full(logit.shape[1], 1 / logit.shape[1])
        )
    return result


def log_proba_of_normals(mean: Floats, variance: Floats, weight: Floats) -> Floats:
    """Return (row, class) log probabilities under (row, component) normal logits."""
    likely = np.median(mean, axis=1, keepdims=True) > 0
    terms = log_mean_expit(np.where(likely, -mean, mean), variance)
    rare = logsumexp(terms, axis=1, b=weight) if weight.size > 1 else terms[:, 0]
    pair = np.column_stack([np.log1p(-np.exp(rare)), rare])
    return np.where(likely, pair[:, ::-1], pair)


def _logs(probability: Floats, floor: float) -> tuple[Floats, np.ndarray]:
    """Return both classes' logs, and which rows lie within the floor of 0 or 1."""
    inside = np.clip(probability, floor, 1 - floor)
    return np.column_stack([np.log1p(-inside), np.log(inside)]), inside != probability
