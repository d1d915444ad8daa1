"""Turns the Stan program's output into draws of the whole problem."""

from dataclasses import dataclass, replace

import numpy as np

from bayeskit._contrasts import center_classes, from_differences
from bayeskit._problem import Floats
from bayeskit._program.coordinates import Coordinates
from bayeskit._program.hidden_effects import draw_row_effects, split_pool
from bayeskit._results import Draws, Spread


@dataclass(frozen=True)
class Output:
    """The program's columns, each (chain * draw, entry)."""

    n_chains: int
    coef: Floats
    effects: Floats
    theta: Floats  # with every sd of a pool on its own

    @classmethod
    def of(cls, where: Coordinates, values: Floats) -> "Output":
        sizes = [where.n_coefs, where.n_effects, where.scales.size, where.scales.n_sds]
        columns = np.split(
            values.reshape(-1, values.shape[2]), np.cumsum(sizes), axis=1
        )
        coef, effects, theta, log_sd, _ = columns
        theta = np.hstack([log_sd, theta[:, log_sd.shape[1] :]])
        return cls(len(values), coef, effects, theta)


def restore(
    where: Coordinates, output: Output, stats: dict[str, Floats], seed: int
) -> Draws:
    """Draw what the reduction left out, from its exact conditional distribution."""
    reduction, problem = where.reduction, where.problem
    generator = np.random.default_rng(seed)
    n_draws, spread = len(output.theta), where.scales.spread(output.theta)
    by_class = output.coef.reshape(n_draws, problem.n_outputs, -1)
    fixed = center_classes(by_class, axis=1).swapaxes(1, 2)
    intercept = fixed[:, : where.n_intercepts].sum(axis=1)
    coef = fixed[:, where.n_intercepts :]
    totals = [
        _by_class(output.effects[:, own], problem.n_outputs)
        for own in where.effect_positions
    ]

    pools = list(reduction.pools)
    if reduction.absorbed:
        sampled = Draws(output.n_chains, intercept, coef, tuple(totals), spread, stats)
        totals.append(draw_row_effects(reduction, sampled, generator))
        pools.append(reduction.absorbed)
    effects: dict[int, Floats] = {}
    for pool, total in zip(pools, totals, strict=True):
        effects |= split_pool(reduction.whole, pool, total, spread, generator)
    if reduction.row_space is not None:
        coef = _leave_row_space(where, coef, spread, generator)
    if not problem.prior.learn_scale:
        spread = replace(spread, learned_scale=None)
    in_order = tuple(effects[t] for t in sorted(effects))
    return Draws(output.n_chains, intercept, coef, in_order, spread, stats)


def _by_class(differences: Floats, n_outputs: int) -> Floats:
    if n_outputs == 1:  # spares a copy of all the effects
        return differences
    return np.tensordot(differences, from_differences(n_outputs), axes=(-1, 1))


def _leave_row_space(
    where: Coordinates, coef: Floats, spread: Spread, generator: np.random.Generator
) -> Floats:
    """Give the directions that no row spans their prior."""
    space = where.reduction.row_space
    assert space is not None
    n_draws, _, n_outputs = coef.shape
    free = generator.standard_normal((len(space.basis), n_draws, n_outputs))
    free = center_classes(free, axis=-1)
    if spread.learned_scale is not None:
        free *= spread.learned_scale[:, None]
    inside = coef.swapaxes(0, 1).copy()
    inside[len(space.kept) :] -= np.tensordot(space.basis.T, free, axes=1)
    free *= space.free_scale[:, None, None]
    free += space.expand(inside)
    return free.swapaxes(0, 1)
