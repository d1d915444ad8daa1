"""Leave observations out by Pareto-smoothed importance sampling, many rows at once.

The values are those of ArviZ 1 at a relative efficiency of one; ArviZ 0.23 rounds the
length of the tail up. Passes over all draws use single precision, in which NumPy's
``exp`` is four times as fast; pointwise errors stay near 1e-7.
"""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from bayeskit._posterior.likelihood import Misfit
from bayeskit._posterior.pareto import smooth_tail
from bayeskit._problem import Floats

MIN_DRAWS = 30  # for a tail of six, the shortest whose quartile is not its minimum
_WIDEST = 60.0  # range of log likelihoods whose ratios single precision can sum


def leave_out(misfit: Misfit, power: Floats) -> Floats:
    """Return each row's left-out and in-sample log predictive density, and Pareto k.

    Leaving a row out divides the posterior by its likelihood to the (row,) ``power``.
    """
    worst, best = misfit.score.max(axis=1), misfit.score.min(axis=1)
    width = misfit.log_likelihood(best) - misfit.log_likelihood(worst)
    ordinary = (power == 1) & (width < _WIDEST)
    if ordinary.all():
        return _by_ratios(misfit, worst)
    result = np.empty((len(power), 3))
    result[~ordinary] = _by_logs(misfit.part(~ordinary), power[~ordinary])
    if ordinary.any():
        result[ordinary] = _by_ratios(misfit.part(ordinary), worst[ordinary])
    return result


def _split(values: NDArray[Any]) -> tuple[NDArray[Any], Floats]:
    """Reorder each row into its body, which is returned in place, and sorted tail.

    The tail starts with the cutoff, which also belongs to the body.
    """
    n_draws = values.shape[1]
    n_body = n_draws - int(min(n_draws / 5, 3 * sqrt(n_draws)))
    values.partition(n_body - 1, axis=1)
    return values[:, :n_body], np.sort(values[:, n_body - 1 :]).astype(np.float64)


def _by_ratios(misfit: Misfit, worst: Floats) -> Floats:
    """Work with one over the likelihood, relative to its largest value."""
    shifted = np.empty(misfit.score.shape, np.float32)
    np.subtract(misfit.score, worst[:, None], out=shifted, casting="same_kind")
    body, tail = _split(shifted)
    # A ratio is floor + share * exp(shifted).
    odds = worst[:, None] if misfit.is_odds else np.full((len(worst), 1), np.inf)
    floor, share = expit(-odds), expit(odds)

    np.exp(tail, out=tail)
    smoothed, shape = smooth_tail(tail[:, 1:] - tail[:, :1])
    smoothed = floor + share * (smoothed + tail[:, :1])
    likelihood = 1 / (floor + share * tail[:, 1:])

    n_body = body.shape[1]
    np.exp(body, out=body)
    total = n_body * floor[:, 0] + share[:, 0] * body.sum(axis=1) + smoothed.sum(axis=1)
    body *= share.astype(np.float32)
    body += floor.astype(np.float32)
    in_sample = np.divide(1, body, out=body).sum(axis=1) + likelihood.sum(axis=1)
    left_out = (n_body + np.vecdot(smoothed, likelihood)) / total
    densities = np.log([left_out, in_sample / misfit.score.shape[1]])
    return np.column_stack([*(densities + misfit.log_likelihood(worst)), shape])


def _by_logs(misfit: Misfit, power: Floats) -> Floats:
    """Work with logarithms, which suit any power and any range."""
    loss = -misfit.log_likelihood(misfit.score)
    body, tail = _split(loss)
    log_ratio = power[:, None] * (tail - tail[:, -1:])
    cutoff, above = log_ratio[:, :1], log_ratio[:, 1:]
    smoothed, shape = smooth_tail(-np.exp(above) * np.expm1(cutoff - above))
    with np.errstate(divide="ignore"):
        log_smoothed = np.log(smoothed + np.exp(cutoff))

    def log_sum(exponent: Floats, of_tail: Floats) -> Floats:
        of_body = _log_sum_exp(exponent * (body - tail[:, -1:]))
        return np.logaddexp(of_body, logsumexp(of_tail, axis=1))

    gain = tail[:, -1:] - tail[:, 1:]
    total = log_sum(power[:, None], log_smoothed)
    left_out = log_sum(power[:, None] - 1, log_smoothed + gain) - total
    in_sample = log_sum(-np.ones(1), gain) - np.log(loss.shape[1])
    return np.column_stack([left_out - tail[:, -1], in_sample - tail[:, -1], shape])


def _log_sum_exp(values: Floats) -> Floats:
    top = values.max(axis=1)
    terms = np.exp(values - top[:, None], dtype=np.float32)
    return top + np.log(terms.sum(axis=1), dtype=np.float64)
