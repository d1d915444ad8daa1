"""What both kinds of posterior provide, in standard units."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayeskit._contrasts import center_classes
from bayeskit._posterior.batches import Batch, Batches, Parts
from bayeskit._posterior.softmax import even_normals
from bayeskit._posterior.unseen import unseen_variance
from bayeskit._problem import Floats, Indices
from bayeskit._results import Spread

Summary: TypeAlias = tuple[Floats, Floats, Floats, Floats]  # mean, sd, lower, upper

Chosen: TypeAlias = Indices | slice  # draws
Lookup: TypeAlias = Callable[[Indices], Floats]

ALL = slice(None)
BATCH_VALUES = 2**18  # the size of the largest array made for a batch


class Source(ABC):
    """A posterior in standard units. Draws lie on the last axis, chain after chain.

    The "fixed" parameters are the intercept, then each coefficient.
    """

    n_chains: int
    n_draws: int  # in all
    spread: Spread
    sample_stats: dict[str, Floats]
    fixed_mean: Floats  # (1 + predictor, output)
    effect_means: tuple[Floats, ...]  # per term (level, effect, output)

    @property
    @abstractmethod
    def task_rows(self) -> int:
        """How many rows to predict in one task, which should last a moment."""

    @abstractmethod
    def fixed_draws(self) -> Floats:
        """Return (1 + predictor, output, draw) draws."""

    @abstractmethod
    def effect_lookup(self, term: int, draws: Chosen = ALL) -> Lookup:
        """Return a function from levels to new (level, effect, output, draw) draws."""

    @abstractmethod
    def effect_summary(self, term: int, mix: Floats, prob: float) -> Summary:
        """Summarise ``mix @ effects`` as (level, effect, output) arrays."""

    @abstractmethod
    def log_proba(self, batches: Batches) -> Parts:
        """Yield (row, class) logs of the mean probabilities."""

    @abstractmethod
    def linear_variance(self, batches: Batches) -> Parts:
        """Yield (row,) variances of a one-output linear predictor's fitted part."""

    def linear_mean(self, batches: Batches) -> Parts:
        """Yield (row, output) means of the linear predictor."""
        fixed = batches.times(self.fixed_mean)
        for batch in batches.of_size(BATCH_VALUES // batches.width):
            yield batch, self._add_effect_means(fixed(batch), batch)

    def fixed_part(self, batches: Batches, draws: Chosen = ALL) -> Parts:
        """Yield (row, output, draw) draws of the linear predictor without groups."""
        chosen = self.fixed_draws()[..., draws]
        fixed = batches.times(chosen)
        size = BATCH_VALUES // max(chosen[0].size, batches.width)
        for batch in batches.of_size(size, by_level=True):
            yield batch, fixed(batch)

    def linear_draws(self, batches: Batches) -> Parts:
        """Yield the same with the effects of known levels added."""
        lookups = [self.effect_lookup(term) for term in range(len(self.effect_means))]
        for batch, linear in self.fixed_part(batches):
            for term in batch.known:
                effects = lookups[term](batch.levels[term])
                add_effects(linear, effects, batch.multipliers[term])
            yield batch, linear

    def blurred_draws(self, batches: Batches, noisy: bool = False) -> Parts:
        """Yield the same with unseen levels added, and a regressor's noise if noisy.

        All rows get the same even points, so each is right alone but not with others.
        """
        points = even_normals(self.fixed_mean.shape[1], self.n_draws)
        for batch, linear in self.linear_draws(batches):
            if batch.unseen or noisy:
                sd = np.sqrt(self._added_variance(batch, noisy))
                linear += center_classes(sd * points, axis=-2)
            yield batch, linear

    def linear_bounds(
        self, batches: Batches, prob: float, noisy: bool = False
    ) -> Parts:
        """Yield (row, output, 2) central intervals of `blurred_draws`."""
        for batch, linear in self.blurred_draws(batches, noisy):
            yield batch, central_interval(linear, prob)

    @property
    def noise_variance(self) -> Floats:
        """A regressor's (draw,) variances of an observation around its mean."""
        assert self.spread.sigma is not None
        return self.spread.sigma**2

    def _added_variance(self, batch: Batch, noisy: bool) -> Floats:
        variance = unseen_variance(batch, self.spread.covariance)
        return variance + self.noise_variance if noisy else variance

    def _add_effect_means(self, mean: Floats, batch: Batch) -> Floats:
        for term in batch.known:
            effects = self.effect_means[term][batch.levels[term]]
            add_effects(mean, effects, batch.multipliers[term])
        return mean


def add_effects(total: Floats, effects: Floats, multipliers: Floats) -> None:
    """Add each row's (row, effect, ...) effects, times their multipliers, in place."""
    total += effects[:, 0]
    if multipliers.shape[1] > 1:
        total += np.einsum("re,re...->r...", multipliers[:, 1:], effects[:, 1:])


def central_interval(draws: NDArray[Any], prob: float) -> Floats:
    """Replace the last axis, which gets reordered, by its lower and upper bound."""
    # A partition at one place is vectorised; numpy.quantile's, at several, is not.
    n_outside, fraction = divmod((1 - prob) / 2 * (draws.shape[-1] - 1), 1)
    k = int(n_outside) + 1
    if 2 * k >= draws.shape[-1]:
        tails = [(1 - prob) / 2, (1 + prob) / 2]
        return np.moveaxis(np.quantile(draws, tails, axis=-1), 0, -1)
    draws.partition(k, axis=-1)
    inner_lower = draws[..., k].copy()
    draws[..., k:].partition(-k - 1, axis=-1)
    outer = np.stack([draws[..., :k].max(axis=-1), draws[..., -k:].min(axis=-1)], -1)
    inner = np.stack([inner_lower, draws[..., -k - 1]], -1)
    return outer + fraction * (inner - outer)
