"""Normal stand-ins, called sites, for the likelihood of each row."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import log_softmax, ndtri

from bayeskit._approx.algebra import (
    apply,
    clip_eigenvalues,
    invert,
    multiply,
    outer_square,
    root,
    trace,
)
from bayeskit._blocks import row_blocks
from bayeskit._logistic_normal import log_mean_expit_slopes
from bayeskit._problem import Floats, Problem

_NARROW = 0.3  # a total variance below which two points per dimension do
_WIDE = 4.0  # one above which it pays to take all the points we can afford
_MIN_POINTS, _MAX_POINTS = 128, 2048
_MAX_PULL = 4.0  # in sds, about as far as the points reach
_MAX_CUBATURE_WORK = 4e5  # rows times differences times points, beyond the fewest


@dataclass(frozen=True)
class Sites:
    """``exp(shift @ score - score @ precision @ score / 2)``, per unit of weight."""

    precision: Floats  # (row, difference, difference)
    shift: Floats  # (row, difference)


@dataclass(frozen=True)
class Cavities:
    """Each row's scores as all other rows see them: ``mean + spread @ normal``."""

    mean: Floats  # (row, difference)
    spread: Floats  # (row, difference, difference)


def match_moments(problem: Problem, cavities: Cavities) -> Sites:
    """Return sites that move normal scores as the rows' likelihoods do.

    With no variance these are the sites of a Newton step.
    """
    mean, variance = cavities.mean, outer_square(cavities.spread)
    if problem.family == "gaussian":
        return Sites(np.ones_like(variance), problem.y[:, None])
    if problem.family == "bernoulli":
        sign = 2 * problem.y[:, None] - 1
        slope, curvature = log_mean_expit_slopes(sign * mean, variance[..., 0])
        slope, curvature = sign * slope, curvature[..., None]
    else:
        slope, curvature = _softmax_slopes(problem.y.astype(np.intp), mean, variance)
    identity = np.eye(mean.shape[1])
    precision = multiply(invert(identity - multiply(curvature, variance)), curvature)
    if len(identity) > 1:
        precision = (precision + precision.swapaxes(1, 2)) / 2
    return Sites(precision, slope + apply(precision, mean + apply(variance, slope)))


def log_likelihood(problem: Problem, scores: Floats) -> float:
    """Return the log likelihood of a classifier."""
    if problem.family == "bernoulli":
        against = (1 - 2 * problem.y) * scores[:, 0]
        losses = np.maximum(against, 0) + np.log(1 + np.exp(-np.abs(against)))
        return -float(problem.weight @ losses)
    logs = log_softmax(np.c_[scores, np.zeros(len(scores))], axis=1)
    return float(problem.weight @ logs[np.arange(len(logs)), problem.y.astype(np.intp)])


def _softmax_slopes(
    y: np.ndarray, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """Differentiate the log of a class's mean probability, by cubature."""
    size = mean.shape[1]
    slope, curvature = np.empty_like(mean), np.empty_like(variance)
    total = trace(variance)
    affordable = np.clip(_MAX_CUBATURE_WORK / mean.size, _MIN_POINTS, _MAX_POINTS)
    few, many = (2 ** int(np.log2(max(n, 8 * size))) for n in (_MIN_POINTS, affordable))
    axes = np.sqrt(size) * np.r_[np.eye(size), -np.eye(size)]
    for chosen, points in (
        (total == 0, np.zeros((1, size))),
        ((total > 0) & (total <= _NARROW), axes),
        ((total > _NARROW) & (total <= _WIDE), _normal_points(size, few)),
        (total > _WIDE, _normal_points(size, many)),
    ):
        positions = np.flatnonzero(chosen)
        for block in row_blocks(len(positions), points.size):
            rows = positions[block]
            spread = root(variance[rows])
            slope[rows], curvature[rows] = _cubature(
                y[rows], mean[rows], spread, points
            )
    return slope, curvature


def _cubature(
    y: np.ndarray, mean: Floats, spread: Floats, points: Floats
) -> tuple[Floats, Floats]:
    n_rows, size = mean.shape
    scores = np.zeros((size + 1, n_rows, len(points)))
    scores[:size] = mean.T[..., None] + spread.swapaxes(0, 1) @ points.T
    logs = log_softmax(scores, axis=0)
    own = logs[y, np.arange(n_rows)]
    weights = np.exp(own - own.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    probability = np.exp(logs[:size]).swapaxes(0, 1)
    weighted = probability * weights[:, None]
    first = weighted.sum(axis=2)
    second = weighted @ probability.swapaxes(1, 2)
    curvature = first[..., None] * (np.eye(size) + first[:, None]) - 2 * second
    slope = np.eye(size + 1)[y, :size] - first
    if len(points) > 2 * size:
        # Few effective points can break the bounds that log-concavity sets.
        inverse = invert(spread)
        white = clip_eigenvalues(spread.swapaxes(1, 2) @ curvature @ spread, 0.0, 0.9)
        curvature = inverse.swapaxes(1, 2) @ white @ inverse
        pull = np.linalg.norm(apply(spread.swapaxes(1, 2), slope), axis=1)
        slope /= np.maximum(pull / _MAX_PULL, 1.0)[:, None]
    return slope, curvature


@cache
def _normal_points(size: int, count: int) -> Floats:
    """Return evenly spread points with the mean and covariance of a standard normal."""
    from scipy.stats import qmc  # slow to import, and only the softmax needs it

    half = ndtri(qmc.Sobol(size, seed=0).random(count // 2))
    points = np.r_[half, -half]
    return points @ invert(root(points.T @ points / count)).T
