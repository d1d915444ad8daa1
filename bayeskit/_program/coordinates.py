"""Where the Stan program keeps each quantity.

Its coefficients, the intercept first, run class by class. Its effects run over class
differences, then terms, effects and levels. Its theta is that of the whole problem.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeskit._approx.scales import Scales
from bayeskit._problem import Floats, Indices, Problem
from bayeskit._program.reduction import Reduction


def with_normal_prior(problem: Problem) -> Problem:
    """Replace a horseshoe by a learned scale, which takes its global scale's slot."""
    if problem.prior.kind != "horseshoe":
        return problem
    prior = replace(problem.prior, kind="normal", learn_scale=True)
    return replace(problem, prior=prior)


def from_one(slot: int | None) -> int:
    """Count as Stan does, with zero for none."""
    return 0 if slot is None else slot + 1


@dataclass(frozen=True)
class Coordinates:
    """Sizes and positions, counted from zero."""

    reduction: Reduction

    @property
    def problem(self) -> Problem:
        return self.reduction.problem

    @property
    def n_intercepts(self) -> int:
        return int(self.problem.prior.intercept_scale is not None)

    @property
    def n_columns(self) -> int:
        return self.n_intercepts + self.problem.X.shape[1]

    @property
    def n_coefs(self) -> int:
        return self.n_columns * self.problem.n_outputs

    @property
    def n_differences(self) -> int:
        return max(self.problem.n_outputs - 1, 1)

    @property
    def n_effect_columns(self) -> int:
        return sum(term.n_levels * len(term.sd_scale) for term in self.problem.terms)

    @property
    def n_effects(self) -> int:
        return self.n_effect_columns * self.n_differences

    @cached_property
    def effect_positions(self) -> list[Indices]:
        """For each term, the positions of its (level, effect, difference) entries."""
        positions, start = [], 0
        differences = self.n_effect_columns * np.arange(self.n_differences)
        for term in self.problem.terms:
            size = term.n_levels * len(term.sd_scale)
            own = start + np.arange(size).reshape(-1, term.n_levels).T
            positions.append(own[..., None] + differences)
            start += size
        return positions

    @property
    def swept_columns(self) -> list[list[int]]:
        """For each term, the columns whose coefficients take up its effects' means."""
        return [[0, *(1 + s for s in term.slopes)] for term in self.problem.terms]

    @cached_property
    def scales(self) -> Scales:
        return Scales.of(with_normal_prior(self.reduction.whole))

    @property
    def noise_slot(self) -> int | None:
        """The slot of sigma, or of the sd of the effect that is integrated out."""
        if self.reduction.integrates:
            return int(self.scales.terms[self.reduction.absorbed[0]].sd[0, 0])
        return self.scales.noise

    @cached_property
    def pool(self) -> Indices:
        """For each sd, the slot that holds the total of its pool."""
        first, terms = np.arange(self.scales.n_sds), self.scales.terms
        for leader, *others in self.reduction.pools:
            for t in others:
                first[terms[t].sd] = terms[leader].sd
        if self.noise_slot is not None:
            for t in self.reduction.absorbed:
                first[terms[t].sd] = self.noise_slot
        return first

    def slots_of(self, reduced: Scales) -> Indices:
        """Find the slots of the reduced problem's scales in theta."""
        slots = np.empty(reduced.size, np.intp)
        for own, pool in zip(reduced.terms, self.reduction.pools, strict=True):
            slots[own.sd] = self.scales.terms[pool[0]].sd
            slots[own.cor] = self.scales.terms[pool[0]].cor
        if self.scales.noise is not None:
            slots[reduced.noise] = self.scales.noise
        if self.scales.learned is not None:
            slots[reduced.learned] = self.scales.learned
        return slots

    def by_class(self, intercept: float, slopes: Floats | float) -> Floats:
        """Spread values for the intercept and the predictors over all classes."""
        values = np.full(self.n_columns, intercept, float)
        values[self.n_intercepts :] = slopes
        return np.tile(values, self.problem.n_outputs)
