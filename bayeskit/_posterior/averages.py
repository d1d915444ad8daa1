"""Changes in the expected target, averaged over rows draw by draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayeskit._posterior.batches import Batch, Batches
from bayeskit._posterior.likelihood import probabilities
from bayeskit._posterior.posterior import Posterior
from bayeskit._posterior.source import Chosen
from bayeskit._problem import Floats


@dataclass(frozen=True)
class Switch:
    """Values that some predictors take together, each compared with the first."""

    columns: list[int]  # positions among the predictors
    values: Floats  # (setting, column) in standard units


def average_changes(
    posterior: Posterior,
    batches: Batches,
    parts: Iterator[tuple[Batch, Floats, list[Floats]]],
    switches: Sequence[Switch],
    draws: Chosen,
) -> tuple[Floats, list[Floats]]:
    """Return slopes and jumps, in standard units, given the rows' `joint_draws`.

    Slopes are shaped (predictor, output, draw), and each switch's jumps
    (setting but the first, output, draw).
    """
    units = posterior.units
    coef = posterior.source.fixed_draws()[1:, :, draws]
    link = (lambda x: x) if units.family == "gaussian" else probabilities
    slopes = np.zeros(coef.shape)
    levels = [np.zeros((len(switch.values), *coef.shape[1:])) for switch in switches]
    for batch, linear, effects in parts:
        p = link(linear.copy())

        def slope(j: int) -> Floats:
            total = coef[j][None]
            for term, varying in enumerate(units.slopes):
                if j in varying:
                    total = total + effects[term][:, 1 + varying.index(j)]
            return total

        for j in range(len(coef)):
            s = np.broadcast_to(slope(j), p.shape)
            if units.family == "bernoulli":
                s = s * p * (1 - p)
            elif units.family == "categorical":
                s = p * (s - (s * p).sum(axis=1, keepdims=True))
            slopes[j] += s.sum(axis=0)
        for switch, total in zip(switches, levels, strict=True):
            now = batches.columns(batch, switch.columns)
            for k, values in enumerate(switch.values):
                moved = linear.copy()
                for j, step in zip(switch.columns, (values - now).T, strict=True):
                    moved += step[:, None, None] * slope(j)
                total[k] += link(moved).sum(axis=0)
    n = batches.n_rows
    return slopes / n, [(total[1:] - total[0]) / n for total in levels]
