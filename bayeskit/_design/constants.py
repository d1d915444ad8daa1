"""Columns that do not vary in the training data.

The data say nothing of their coefficients, and a prior scale per standard deviation
has no meaning for them. Any scale in its place would add noise, in arbitrary units, to
new rows that have another value. So under ``autoscale`` the coefficients are zero.
"""

from dataclasses import replace

import numpy as np

from bayeskit._design.specification import Specification
from bayeskit._design.standardize import Units
from bayeskit._problem import Indices
from bayeskit._results import Block, Draws, Moments


def idle_predictors(spec: Specification, units: Units) -> Indices:
    """Return the predictors whose coefficients are fixed at zero."""
    all_zero = (units.sd == 0) & (units.mean == units.center)
    return np.flatnonzero(all_zero & spec.autoscale)


def zero_coefficients(result: Draws | Moments, idle: Indices) -> Draws | Moments:
    """Zero these coefficients. No other parameter depends on them."""
    if not len(idle):
        return result
    if isinstance(result, Draws):
        coef = result.coef.copy()
        coef[:, idle] = 0.0
        return replace(result, coef=coef)
    block = result.coef
    parts = block.mean.copy(), block.loading.copy(), block.noise.copy()
    for part in parts:
        part[idle] = 0.0
    return replace(result, coef=Block(*parts))
