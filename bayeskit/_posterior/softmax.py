"""Class probabilities averaged over points, and evenly spread normal points."""

from functools import lru_cache

import numpy as np
from scipy.special import log_softmax, logsumexp, ndtri
from scipy.stats.qmc import Sobol

from bayeskit._problem import Floats

_SMALLEST = 1e-250  # a mean probability below this may have lost terms to underflow


def log_mean_softmax(log_odds: Floats) -> Floats:
    """Average over the last axis of (row, other class, point) log odds against class 0.

    The result is (row, class) log probabilities, finite for any finite input.
    """
    _, n_others, n_points = log_odds.shape
    with np.errstate(all="ignore"):
        odds = np.exp(log_odds)
        first = odds.sum(axis=1)
        first += 1
        np.divide(1 / n_points, first, out=first)
        mean = np.column_stack([first.sum(axis=1), np.vecdot(odds, first[:, None])])
        result = np.log(mean)
    extreme = ~(mean.min(axis=1) > _SMALLEST) | (first.min(axis=1) == 0)
    if extreme.any():
        logits = np.pad(log_odds[extreme], [(0, 0), (1, 0), (0, 0)])
        result[extreme] = logsumexp(log_softmax(logits, axis=1), axis=2, b=1 / n_points)
    # The complement of the others keeps apart rows whose top class is 1 to rounding.
    top = np.arange(n_others + 1) == result.argmax(axis=1)[:, None]
    result[top] = np.log1p(-np.where(top, 0.0, np.exp(result)).sum(axis=1))
    return result


def against_first(logits: Floats) -> Floats:
    """Turn logits on axis 1 into log odds against class 0."""
    return logits[:, 1:] - logits[:, :1]


@lru_cache(maxsize=16)
def even_normals(n_dimensions: int, n_points: int) -> Floats:
    """Return (dimension, point) standard normal values from a Sobol sequence.

    They stand in for random numbers where every row must get the same ones.
    """
    power = (n_points - 1).bit_length()
    cells = Sobol(n_dimensions, scramble=False).random_base2(power)[:n_points].T
    # A fixed digital shift moves the first point out of the corner of the cube.
    fractions = np.sqrt(2) * np.arange(1, n_dimensions + 1) ** 2 % 1
    shift = (fractions * 2**power).astype(int)[:, None]
    points = ndtri((((cells * 2**power).astype(int) ^ shift) + 0.5) / 2**power)
    points = np.ascontiguousarray(points)
    points.flags.writeable = False
    return points


@lru_cache(maxsize=16)
def paired_normals(n_dimensions: int, n_pairs: int) -> Floats:
    """Return even normals, then their negatives, with exactly unit covariance."""
    half = even_normals(n_dimensions, n_pairs)
    if n_pairs >= 4 * n_dimensions:
        half = np.linalg.solve(np.linalg.cholesky(half @ half.T / n_pairs), half)
    points = np.hstack([half, -half])
    points.flags.writeable = False
    return points
