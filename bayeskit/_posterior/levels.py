"""Draws of levels' effects that are made when asked for."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod

import numpy as np

from bayeskit._contrasts import center_classes
from bayeskit._posterior.source import Lookup
from bayeskit._problem import Floats, Indices

_REMEMBERED_VALUES = 2**23  # draws of one term's levels that a lookup keeps


def remembering(make: Callable[[int], Floats], shape: tuple[int, ...]) -> Lookup:
    """Turn a function that makes one level's draws of this shape into a lookup."""
    level_draws = lru_cache(max(_REMEMBERED_VALUES // prod(shape), 1))(make)

    def lookup(levels: Indices) -> Floats:
        draws = np.empty((len(levels), *shape))
        for position, level in enumerate(levels.tolist()):
            draws[position] = level_draws(level)
        return draws

    return lookup


def unseen_lookup(covariance: Floats, seeds: Sequence[int]) -> Lookup:
    """Return a lookup of the unseen levels -1, -2, ..., which have a seed each.

    ``covariance`` is the term's, shaped (draw, output, effect, effect).
    """
    factor = square_root(covariance.reshape(-1, *covariance.shape[2:]))
    factor = factor.reshape(covariance.shape).T.copy()

    def level_draws(level: int) -> Floats:
        rng = np.random.default_rng(seeds[-1 - level])
        normals = rng.standard_normal(factor.shape[1:])
        return center_classes(np.einsum("feod,fod->eod", factor, normals), axis=-2)

    return remembering(level_draws, factor.shape[1:])


def square_root(covariance: Floats) -> Floats:
    """Return Cholesky factors of matrices that may be singular, up to rounding."""
    remainder, factor = covariance.copy(), np.zeros_like(covariance)
    floor = 1e-12 * np.abs(covariance).max(axis=(1, 2)) + 1e-100
    for k in range(covariance.shape[1]):
        pivot = np.sqrt(np.maximum(remainder[:, k, k], floor))
        column = factor[:, k:, k] = remainder[:, k:, k] / pivot[:, None]
        remainder[:, k:, k:] -= column[:, :, None] * column[:, None]
    return factor
