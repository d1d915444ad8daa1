"""The mean of the logistic function of a normal variable, Z = E expit(N(m, v)).

The logistic function is very nearly a mixture of normal distribution functions, each
of which has a closed-form mean. Two exact identities keep the error small in relative
terms too: ``Z(m) = 1 - Z(-m)`` and ``Z(m) = exp(m + v / 2) Z(-m - v)``. Small
variances take a series in v, which is several times cheaper.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx

from bayeskit._problem import Floats

# A near-minimax fit: |expit(x) - sum(weights * Phi(slopes * x))| < PROBIT_ERROR.
PROBIT_WEIGHTS = np.array(
    [
        0.00046514203639174393,
        0.012973508840823211,
        0.08346378292929532,
        0.22720189193188312,
        0.3299266008727061,
        0.255295969579894,
        0.08409510754560225,
        0.006577996263404273,
    ]
)
PROBIT_SLOPES = np.array(
    [
        0.22336809805928326,
        0.28593550084208763,
        0.36361704088262414,
        0.46486115243419074,
        0.5980825980085528,
        0.7718116225716406,
        0.998011023112683,
        1.3052080262876893,
    ]
)
PROBIT_ERROR = 2e-8

_PROBIT_VARIANCES = PROBIT_SLOPES[:, None] ** -2.0
_SERIES_ORDER = 4
_SERIES_MAX_VARIANCE = 0.03
_BLOCK = 4096  # rows whose temporaries fit in the cache
_FEW_ROWS = 300  # below this, splitting rows between two methods does not pay


def log_mean_expit(mean: ArrayLike, variance: ArrayLike) -> Floats:
    """Return ``log E expit(x)`` for normal x, elementwise.

    Z and 1 - Z have an absolute error below ``PROBIT_ERROR``, and a relative error
    below 1e-4 however small they are.
    """
    mean, variance = np.broadcast_arrays(mean, variance)
    means, variances = mean.ravel(), variance.ravel()
    result = np.empty(mean.size)
    for start in range(0, mean.size, _BLOCK):
        block = slice(start, start + _BLOCK)
        lower = _lower_half(-np.abs(means[block]), variances[block])[0]
        result[block] = np.where(means[block] > 0, np.log1p(-np.exp(lower)), lower)
    return result.reshape(mean.shape)


def log_mean_expit_slopes(
    mean: ArrayLike, variance: ArrayLike
) -> tuple[Floats, Floats]:
    """Return the slope of `log_mean_expit` in the mean, and minus its own slope.

    The slope lies in [0, 1] and the curvature in [0, 1 / (variance + 4)], up to the
    error of the mixture.
    """
    mean, variance = np.broadcast_arrays(mean, variance)
    means, variances = mean.ravel(), variance.ravel()
    slope, curvature = np.empty(mean.size), np.empty(mean.size)
    for start in range(0, mean.size, _BLOCK):
        block = slice(start, start + _BLOCK)
        slope[block], curvature[block] = _slopes(means[block], variances[block])
    return slope.reshape(mean.shape), curvature.reshape(mean.shape)


def _slopes(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    wide = np.flatnonzero(variance > _SERIES_MAX_VARIANCE)
    if wide.size == 0:
        return _series_slopes(mean, variance)
    if mean.size - wide.size < _FEW_ROWS:
        return _mixture_slopes(mean, variance)
    slope, curvature = _series_slopes(mean, variance)
    slope[wide], curvature[wide] = _mixture_slopes(mean[wide], variance[wide])
    return slope, curvature


def _mixture_slopes(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    log_lower, slope, curvature = _lower_half(-np.abs(mean), variance)
    lower = np.exp(log_lower)
    odds = lower / (1 - lower)
    upper_slope = odds * slope
    upper_curvature = upper_slope * (upper_slope + slope) - odds * curvature
    upper = mean > 0
    curvature = np.where(upper, upper_curvature, curvature)
    return np.where(upper, upper_slope, slope), np.maximum(curvature, 0.0)


def _lower_half(mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Return log Z, its slope and its curvature for means that are not positive."""
    exponent = np.minimum(mean + 0.5 * variance, 0.0)
    reflected = exponent < 0
    # Beyond this bound Z is 1 to rounding, and squaring could overflow.
    center = np.minimum(mean - 2 * exponent, 100 + variance)
    negative = center < 0

    precision = 1 / (variance + _PROBIT_VARIANCES)
    root = np.sqrt(precision)
    half_square = (0.5 * center * center) * precision
    # The flattest component dominates the tail: taking it out prevents underflow.
    shift = half_square[0] * negative
    bell = np.exp(np.maximum(shift - half_square, -600.0))
    tail = 0.5 * (PROBIT_WEIGHTS @ (erfcx(np.sqrt(half_square)) * bell))
    mass = np.where(negative, tail, 1 - tail)
    bell *= root
    scale = (2 * np.pi) ** -0.5 / mass
    slope = (PROBIT_WEIGHTS @ bell) * scale
    curvature = slope * slope + (PROBIT_WEIGHTS @ (bell * precision)) * center * scale
    log_mass = np.log(mass) - shift + exponent
    return log_mass, np.where(reflected, 1 - slope, slope), curvature


def _series_coefficients() -> Floats:
    """Expand the slope and curvature in powers of v and of q = expit(-m).

    The slope g obeys Burgers' equation, ``dg/dv = g''/2 + g g'``, from g = q at v = 0.
    With r = q (1 - q), the slope is ``q + r v A(v, q)`` and the curvature is
    ``r + r v B(v, q)``. The result has axes (A or B, power of v, power of q).
    """
    q = np.poly1d([1.0, 0.0])
    r = q - q * q
    table = np.zeros((2, _SERIES_ORDER, 2 * _SERIES_ORDER + 1))
    terms = [q]
    for power in range(_SERIES_ORDER):
        flux = sum(a * b for a, b in zip(terms, reversed(terms), strict=True))
        factor = (r * terms[-1].deriv() - flux).deriv() / (2 * power + 2)
        terms.append(r * factor)
        for part, polynomial in enumerate([factor, terms[-1].deriv()]):
            table[part, power, : polynomial.order + 1] = polynomial.coeffs[::-1]
    return table


_SERIES = _series_coefficients()


def _series_slopes(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    odds = np.exp(np.clip(mean, -300.0, 300.0))
    powers = np.empty((_SERIES.shape[2], mean.size))
    powers[0] = 1.0
    q = np.divide(1.0, 1.0 + odds, out=powers[1])
    for power in range(2, len(powers)):
        np.multiply(powers[power - 1], q, out=powers[power])
    terms = _SERIES @ powers
    total = terms[:, -1] * variance
    for power in reversed(range(_SERIES_ORDER - 1)):
        total += terms[:, power]
        total *= variance
    r = odds * powers[2]
    total *= r
    return q + total[0], r + total[1]
