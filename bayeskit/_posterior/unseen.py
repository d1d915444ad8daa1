"""The variance that unseen levels add to the linear predictor."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr

from bayeskit._posterior.batches import Batch
from bayeskit._problem import Floats

# Width of the bins of log(variance + 2) in which draws of the scales are merged.
_BIN_WIDTH = 0.15
_BIN_WIDTH_WITH_SLOPES = 0.35
_N_STRATA = 96
_N_SHARES = 129
_MAX_NEWTON_STEPS = 200


def unseen_variance(batch: Batch, covariance: Sequence[Floats]) -> Floats:
    """Return (row or 1, output, draw) variances, of each class before centring.

    ``covariance`` is per term (draw, output, effect, effect). With no unseen term the
    result is a single zero.
    """
    total = np.zeros((1, 1, 1))
    for term in batch.unseen:
        multipliers = batch.multipliers[term]
        if multipliers.shape[1] == 1:
            multipliers = multipliers[:1]
        total = total + _quadratic_form(multipliers, covariance[term])
    return np.maximum(total, 0.0, out=total)


def merge_scale_draws(
    covariance: Sequence[Floats], unseen: tuple[int, ...]
) -> tuple[list[Floats], Floats]:
    """Replace draws that give unseen levels like variances by their mean.

    Returns the merged covariances of a one-output model and their weights. The mean
    variance of every row is kept, so the error is of second order in the bin width.
    """
    has_slopes = any(covariance[term].shape[-1] > 1 for term in unseen)
    slope_values = np.array([[-1.5], [0.0], [1.5]] if has_slopes else [[0.0]])
    probed = np.zeros((1, 1))
    for term in unseen:
        probes = np.where(np.arange(covariance[term].shape[-1]) == 0, 1.0, slope_values)
        probed = probed + _quadratic_form(probes, covariance[term])[:, 0]
    width = _BIN_WIDTH_WITH_SLOPES if has_slopes else _BIN_WIDTH
    bins = (np.log(probed + 2) / width).astype(np.intp)
    keys = np.ravel_multi_index(tuple(bins), tuple(bins.max(axis=1) + 1))
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    merged = [
        np.add.reduceat(draws[order], starts) / counts[:, None, None, None]
        for draws in covariance
    ]
    return merged, counts / keys.size


def mixture_half_width(added: Floats, prob: float) -> Callable[[Floats], Floats]:
    """Return a function from variances to the half-widths of central intervals.

    The intervals are those of a normal variable with that variance plus a random one of
    the (draw,) ``added`` variances.
    """
    # Strata are narrowest among the extreme variances, which decide the tails.
    cuts = np.sin(np.linspace(0, np.pi / 2, _N_STRATA, endpoint=False)) ** 2
    starts = np.unique((len(added) * cuts).astype(np.intp))
    counts = np.diff(starts, append=len(added))
    strata = np.add.reduceat(np.sort(added), starts) / counts
    weight, typical = counts / len(added), max(float(np.median(added)), 1e-100)

    # Tabulate against the added share of the total variance, in units of the total sd.
    angle = np.linspace(0, np.pi / 2, _N_SHARES)
    share = np.sin(angle)[:, None] ** 2
    precision = 1 / np.sqrt(1 - share + share * strata / typical + 1e-100)
    width = np.zeros(_N_SHARES)
    for _ in range(_MAX_NEWTON_STEPS):  # the tail mass is convex, so none overshoots
        z = width[:, None] * precision
        density = (np.exp(-0.5 * z * z) * precision) @ weight / np.sqrt(2 * np.pi)
        step = (ndtr(-z) @ weight - (1 - prob) / 2) / density
        width += step
        if (step <= 1e-6 * width).all():
            break

    def half_width(variance: Floats) -> Floats:
        position = np.arctan2(np.sqrt(typical), np.sqrt(variance))
        return np.interp(position, angle, width) * np.sqrt(variance + typical)

    return half_width


def _quadratic_form(multipliers: Floats, covariance: Floats) -> Floats:
    n_draws, n_outputs, n_effects, _ = covariance.shape
    products = multipliers[:, :, None] * multipliers[:, None, :]
    by_pair = covariance.T.reshape(n_effects**2, n_outputs * n_draws)
    return (products.reshape(-1, n_effects**2) @ by_pair).reshape(
        -1, n_outputs, n_draws
    )
