"""Generalised Pareto fits to the tails of many rows at once.

This is the estimator of Zhang and Stephens (2009), with the weak prior on the shape
that Vehtari, Simpson, Gelman, Yao and Gabry (2024) add for importance sampling.
"""

import numpy as np
from scipy.special import softmax

from bayeskit._problem import Floats

_PRIOR_SHAPE, _PRIOR_WEIGHT = 0.5, 10
_SMALLEST = 1e-200  # of an excess, relative to the largest
_DEGREE = 8  # factors that are multiplied out into one polynomial
_N_POLYNOMIALS = 12  # that are multiplied under one logarithm, and cannot underflow


def smooth_tail(excess: Floats) -> tuple[Floats, Floats]:
    """Replace sorted (row, value) excesses by the quantiles of their Pareto fit.

    Also returns the (row,) shapes. Where all excesses are zero there is no tail, and
    the shape is minus infinity.
    """
    size = excess.shape[1]
    largest = excess[:, -1:]
    flat = largest == 0
    x = np.maximum(excess / np.where(flat, 1, largest), _SMALLEST)

    n_candidates = 30 + int(np.sqrt(size))
    grid = np.sqrt(n_candidates / (np.arange(n_candidates) + 0.5)) - 1
    step = 1 / (3 * x[:, int(size / 4 + 0.5) - 1, None])
    rates = 1 - grid * step
    shapes = _sum_of_logs(1 - x, x * step, grid) / size
    with np.errstate(all="ignore"):
        profile = size * (np.log(-rates / shapes) - shapes)
        weights = softmax(np.where(np.isfinite(profile), profile, -np.inf), axis=1)
        rate = np.vecdot(rates, weights)[:, None]
        shape = np.log(1 - rate * x).mean(axis=1, keepdims=True)
        scale = -shape / rate
        shape = (size * shape + _PRIOR_WEIGHT * _PRIOR_SHAPE) / (size + _PRIOR_WEIGHT)
        exponential = -np.log1p(-(np.arange(size) + 0.5) / size)
        quantiles = scale / shape * (np.exp(shape * exponential) - 1)
    return largest * np.fmin(quantiles, 1), np.where(flat, -np.inf, shape)[:, 0]


def _sum_of_logs(u: Floats, v: Floats, grid: Floats) -> Floats:
    """Return ``sum(log(u + c * v))`` over axis 1, for each c of a positive grid.

    Taken one by one, these logarithms would cost more than all the rest of PSIS. The
    product of the factors is a polynomial in c, whose coefficients are all positive.
    """
    n_rows, size = u.shape
    total = u + v
    factors = np.zeros((2, size + -size % (_DEGREE * _N_POLYNOMIALS), n_rows))
    factors[0, size:] = 1
    factors[0, :size], factors[1, :size] = (u / total).T, (v / total).T
    constant, slope = factors.reshape(2, _DEGREE, -1)

    coefficients = np.zeros((_DEGREE + 1, constant.shape[1]))
    coefficients[0] = 1
    for i in range(_DEGREE):
        raised = coefficients[: i + 1] * slope[i]
        coefficients[: i + 1] *= constant[i]
        coefficients[1 : i + 2] += raised
    values = coefficients.T @ grid ** np.arange(_DEGREE + 1)[:, None]
    products = values.reshape(_N_POLYNOMIALS, -1, n_rows, len(grid)).prod(axis=0)
    return np.log(products).sum(axis=0) + np.log(total).sum(axis=1, keepdims=True)
