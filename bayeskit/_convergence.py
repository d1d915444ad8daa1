"""Split R-hat and effective sample sizes, for many parameters at once.

These are the rank-normalised statistics of Vehtari, Gelman, Simpson, Carpenter and
Bürkner (2021), with the same values as ArviZ. Inside this module, arrays are shaped
(parameter, half-chain, draw).
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

from bayeskit._problem import Floats

_MIN_DRAWS = 4
_BLOCK_VALUES = 2**16  # small enough for the processor's cache
_TAILS = (0.05, 0.95)
_DIRECT_LAGS = 12


def convergence(draws: Floats) -> tuple[Floats, Floats, Floats]:
    """Return R-hat, bulk ESS and tail ESS of (chain, draw, parameter) draws.

    All are NaN for chains of under four draws, and for a parameter with a draw that is
    not finite. A constant has no R-hat, and its ESS is the number of draws. Unlike in
    ArviZ, a single chain has an R-hat: that of its two halves.
    """
    n_chains, n_draws, n_parameters = draws.shape
    result = np.full((3, n_parameters), np.nan)
    if n_draws >= _MIN_DRAWS:
        width = max(_BLOCK_VALUES // (n_chains * n_draws), 1)
        for start in range(0, n_parameters, width):
            block = np.moveaxis(draws[..., start : start + width], 2, 0).copy()
            finite = np.isfinite(block).all(axis=(1, 2))
            block[~finite] = 0
            result[:, start : start + width] = np.where(finite, _measure(block), np.nan)
    return result[0], result[1], result[2]


def plain_r_hat(draws: Floats) -> Floats:
    """Return split R-hat without ranks: a cheap screen for thousands of parameters."""
    n_chains, n_draws, n_parameters = draws.shape
    if n_draws < _MIN_DRAWS:
        return np.full(n_parameters, np.nan)
    half = n_draws // 2
    halves = [part for chain in draws for part in (chain[:half], chain[-half:])]
    means, variances = np.empty((2, n_parameters, 2 * n_chains))
    with np.errstate(invalid="ignore"):
        for i, part in enumerate(halves):
            shifted = part - draws[0, 0]  # so that squares lose no precision
            means[:, i], variances[:, i] = _mean_and_variance(shifted.T)
    return _r_hat(means, variances, half)


def _measure(block: Floats) -> Floats:
    halves = _split(block)
    flat = halves.reshape(len(halves), -1)
    order, ordered = _sort(flat)
    scores = _normal_scores(order, ordered).reshape(halves.shape)

    # Distances from the median form two sorted runs, which a stable sort just merges.
    middle = flat.shape[1] // 2
    median = ordered[:, middle - 1 : middle + 1].mean(axis=1, keepdims=True)
    fold, distances = _sort(np.abs(ordered - median), stable=True)
    folded = _normal_scores(order[fold], distances).reshape(halves.shape)
    bulk, tail = (
        _r_hat(*_mean_and_variance(series), halves.shape[2])
        for series in (scores, folded)
    )

    if halves.size < block.size:  # the quantiles also count each chain's middle draw
        ordered = np.sort(block.reshape(len(block), -1))
    low, high = (_ess((halves <= _quantile(ordered, p)).astype(float)) for p in _TAILS)
    return np.array([np.fmax(bulk, tail), _ess(scores), np.minimum(low, high)])


def _split(block: Floats) -> Floats:
    half = block.shape[2] // 2
    if block.shape[2] % 2:
        block = np.delete(block, half, axis=2)
    return block.reshape(len(block), -1, half)


def _sort(rows: Floats, stable: bool = False) -> tuple[NDArray[np.intp], Floats]:
    """Return the flat positions that sort each row, and the sorted rows."""
    order = rows.argsort(kind="stable" if stable else None)
    order += np.arange(0, rows.size, rows.shape[1])[:, None]
    return order.ravel(), rows.take(order)


def _normal_scores(order: NDArray[np.intp], ordered: Floats) -> Floats:
    """Give each value the score of its rank; equal values share their mean rank."""
    size = ordered.shape[1]
    starts_run = np.ones(ordered.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts_run[:, 1:])
    first = np.flatnonzero(starts_run)
    length = np.diff(first, append=ordered.size)
    twice_rank = 2 * (first - first // size * size) + length + 1
    scores = np.empty(ordered.size)
    scores[order] = _score_table(size)[twice_rank].repeat(length)
    return scores


@lru_cache(maxsize=4)
def _score_table(size: int) -> Floats:
    """Blom's normal scores, indexed by twice the rank."""
    ranks = np.maximum(np.arange(2 * size + 1) / 2, 1)
    return ndtri((ranks - 3 / 8) / (size + 1 / 4))


def _quantile(ordered: Floats, prob: float) -> Floats:
    """Return the last value not above the interpolated quantile of sorted rows."""
    return ordered[:, int(prob * (ordered.shape[1] - 1)), None, None]


def _mean_and_variance(series: Floats) -> tuple[Floats, Floats]:
    n = series.shape[-1]
    mean = series.mean(axis=-1)
    squares = np.einsum("...i,...i", series, series)
    return mean, np.maximum(squares - n * mean**2, 0) / (n - 1)


def _r_hat(means: Floats, variances: Floats, n: int) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(means.var(axis=1, ddof=1) / variances.mean(axis=1) + 1 - 1 / n)


def _ess(series: Floats) -> Floats:
    _, n_halves, n = series.shape
    means = series.mean(axis=2)
    centred = series - means[..., None]
    between = means.var(axis=1, ddof=1)

    # Well-mixed chains need only a few lags, which are cheaper than a transform.
    lags = range(min(_DIRECT_LAGS, n))
    products = [np.vecdot(centred[..., t:], centred[..., : n - t]) for t in lags]
    time, settled = _correlation_time(np.mean(products, axis=2).T / n, between, n)
    if not settled.all():
        length = fft.next_fast_len(2 * n, real=True)
        spectrum = fft.rfft(centred[~settled], length)
        power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
        covariance = fft.irfft(power, length)[:, :n] / n
        time[~settled], _ = _correlation_time(covariance, between[~settled], n)
    return n_halves * n / np.maximum(time, 1 / np.log10(n_halves * n))


def _correlation_time(
    covariance: Floats, between: Floats, n: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Sum Geyer's initial monotone sequence, and tell if the given lags sufficed."""
    variance = covariance[:, :1]
    pooled = variance + between[:, None]
    constant = pooled[:, 0] == 0
    pooled[constant] = 1
    correlation = 1 - (variance * n / (n - 1) - covariance) / pooled
    correlation[:, 0] = 1

    most_pairs = max((n - 1) // 2, 1)
    n_pairs = min(covariance.shape[1] // 2, most_pairs)
    even = correlation[:, : 2 * n_pairs : 2]
    pairs = even + correlation[:, 1 : 2 * n_pairs : 2]
    ends = pairs <= 0
    settled = ends.any(axis=1) | constant | (n_pairs == most_pairs)
    ends[:, -1] = True
    rows, last = np.arange(len(pairs)), ends.argmax(axis=1)

    counted = np.arange(n_pairs) < last[:, None]
    total = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=counted)
    remainder = even[rows, last]
    remainder[(remainder < 0) & (pairs[rows, last] < 0)] = 0
    return np.where(constant, 1, 2 * total + remainder - 1), settled
