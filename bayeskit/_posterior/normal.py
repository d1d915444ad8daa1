"""A posterior that is held as the moments of a normal distribution."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import ndtri

from bayeskit._blocks import row_blocks
from bayeskit._limits import check_draws_size
from bayeskit._posterior.batches import Batch, Batches, Parts
from bayeskit._posterior.levels import remembering, square_root
from bayeskit._posterior.logistic import log_proba_of_normals
from bayeskit._posterior.softmax import against_first, log_mean_softmax, paired_normals
from bayeskit._posterior.source import (
    ALL,
    BATCH_VALUES,
    Chosen,
    Lookup,
    Source,
    Summary,
    add_effects,
)
from bayeskit._posterior.unseen import (
    merge_scale_draws,
    mixture_half_width,
    unseen_variance,
)
from bayeskit._problem import Floats
from bayeskit._results import Moments

_SHARED, _INTERCEPT, _COEF, _EFFECT = range(4)  # independent random streams
_N_PAIRS = 128  # of points that integrate a softmax
_N_PAIRS_UNSEEN = 512
_TASK_ROWS = 2**15


class NormalSource(Source):
    """Predicts by quadrature, and makes draws from a seed when asked for them."""

    def __init__(self, moments: Moments) -> None:
        self.n_chains, self.n_draws = 1, moments.n_draws
        self.spread, self.sample_stats = moments.spread, {}
        fixed = moments.intercept, moments.coef
        self.fixed_mean = np.concatenate([block.mean[:, 0] for block in fixed])
        self.effect_means = tuple(block.mean for block in moments.effects)
        self._loading = np.concatenate([block.loading[:, 0] for block in fixed])
        self._intercept_noise = moments.intercept.noise[:, 0]
        self._coef_noise = moments.coef.noise[:, 0]
        self._basis, self._coef_scale = moments.coef_basis, moments.coef_scale
        self._effects, self._seed = moments.effects, moments.seed

    @property
    def task_rows(self) -> int:
        return _TASK_ROWS

    def fixed_draws(self) -> Floats:
        check_draws_size(self.n_draws, self.fixed_mean.size)
        draws = self._loading @ self._normals(self._loading.shape[-1:], _SHARED)
        draws += self.fixed_mean[..., None]
        draws[:1] += self._own_draws(self._intercept_noise, _INTERCEPT)
        own = self._own_draws(self._coef_noise, _COEF)
        if self._basis is not None:
            scale = self._coef_scale[:, None]
            inside = np.tensordot((self._basis / scale).T, own, axes=1)
            own -= np.tensordot(self._basis * scale, inside, axes=1)
        draws[1:] += own
        return draws

    def effect_lookup(self, term: int, draws: Chosen = ALL) -> Lookup:
        block = self._effects[term]
        shared = self._normals(self._loading.shape[-1:], _SHARED)[:, draws]

        # A stream for each level gives it the same draws whichever others are made.
        def level_draws(level: int) -> Floats:
            own = self._normals(block.noise.shape[-1:], _EFFECT, term, level)[:, draws]
            deviation = block.loading[level] @ shared + block.noise[level] @ own
            return block.mean[level, ..., None] + deviation

        return remembering(level_draws, (*block.mean.shape[1:], shared.shape[1]))

    def effect_summary(self, term: int, mix: Floats, prob: float) -> Summary:
        block = self._effects[term]
        covariance = sum(
            np.einsum("leos,lfos->loef", factor, factor)
            for factor in (block.loading, block.noise)
        )
        sd = np.sqrt(np.maximum(np.einsum("ge,loef,gf->lgo", mix, covariance, mix), 0))
        mean, reach = mix @ block.mean, ndtri((1 + prob) / 2) * sd
        return mean, sd, mean - reach, mean + reach

    def log_proba(self, batches: Batches) -> Parts:
        merged = cache(partial(merge_scale_draws, self.spread.covariance))
        for batch, mean, covariance in self._linear_moments(batches):
            if mean.shape[1] > 1:
                yield batch, self._integrate_softmax(batch, mean, covariance)
                continue
            variance, weight = np.maximum(covariance[:, 0], 0), np.ones(1)
            if batch.unseen:
                scales, weight = merged(batch.unseen)
                variance = variance + unseen_variance(batch, scales)[:, 0]
            yield batch, log_proba_of_normals(mean, variance, weight)

    def linear_variance(self, batches: Batches) -> Parts:
        for batch, _, covariance in self._linear_moments(batches):
            yield batch, np.maximum(covariance[:, 0, 0], 0)

    def linear_bounds(
        self, batches: Batches, prob: float, noisy: bool = False
    ) -> Parts:
        half_widths: dict[tuple[int, ...], Callable[[Floats], Floats]] = {}
        needs_draws = []
        for batch, mean, covariance in self._linear_moments(batches):
            variance = np.maximum(np.einsum("roo->ro", covariance), 0)
            if not (batch.unseen or noisy):
                reach = ndtri((1 + prob) / 2) * np.sqrt(variance)
            elif all(self.spread.covariance[t][0].size == 1 for t in batch.unseen):
                # One output and no slopes: every row gets the same added variances.
                if batch.unseen not in half_widths:
                    added = self._added_variance(batch, noisy)[0, 0]
                    half_widths[batch.unseen] = mixture_half_width(added, prob)
                reach = half_widths[batch.unseen](variance)
            else:
                needs_draws.append(batch.positions)
                continue
            yield batch, np.stack([mean - reach, mean + reach], axis=-1)
        if needs_draws:
            rest = np.concatenate(needs_draws)
            for batch, bounds in super().linear_bounds(batches.take(rest), prob, noisy):
                yield replace(batch, positions=rest[batch.positions]), bounds

    def _normals(self, shape: tuple[int, ...], *stream: int) -> Floats:
        seed = np.random.SeedSequence(self._seed, spawn_key=stream)
        return np.random.default_rng(seed).standard_normal((*shape, self.n_draws))

    def _own_draws(self, noise: Floats, stream: int) -> Floats:
        return noise @ self._normals((len(noise), noise.shape[-1]), stream)

    def _linear_moments(
        self, batches: Batches
    ) -> Iterator[tuple[Batch, Floats, Floats]]:
        """Yield (row, output) means and (row, output, output) covariances."""
        fixed_mean = batches.times(self.fixed_mean)
        fixed_loading = batches.times(self._loading)
        fixed_noise = self._noise_covariance(batches)
        n_outputs = self.fixed_mean.shape[1]
        rank = 0 if self._basis is None else self._basis.shape[1]
        width = max(batches.width, self._loading[0].size, rank, n_outputs**2, 64)
        for batch in batches.of_size(max(BATCH_VALUES // width, 64)):
            loading, covariance = fixed_loading(batch), fixed_noise(batch)
            for term in batch.known:
                block, levels = self._effects[term], batch.levels[term]
                multipliers = batch.multipliers[term]
                add_effects(loading, block.loading[levels], multipliers)
                own = np.einsum("re,reos->ros", multipliers, block.noise[levels])
                covariance += _gram(own)
            mean = self._add_effect_means(fixed_mean(batch), batch)
            yield batch, mean, covariance + _gram(loading)

    def _noise_covariance(self, batches: Batches) -> Callable[[Batch], Floats]:
        """Return a function for the part due to the fixed parameters' own noise."""
        of_coef = _gram(self._coef_noise)
        whole = batches.squares_times(
            np.vstack([_gram(self._intercept_noise), of_coef])
        )
        if self._basis is None:
            return whole
        relative = of_coef / self._coef_scale[:, None, None] ** 2
        common = relative[np.trace(relative, axis1=1, axis2=2).argmax()]
        basis = np.pad(self._basis * self._coef_scale[:, None], [(1, 0), (0, 0)])
        project = batches.times(basis)
        return lambda batch: whole(batch) - common * _gram(project(batch)[:, None])

    def _integrate_softmax(
        self, batch: Batch, mean: Floats, covariance: Floats
    ) -> Floats:
        n_others = mean.shape[1] - 1
        factor = square_root(against_first(against_first(covariance).mT))
        center = against_first(mean)[..., None]
        if batch.unseen:
            points = paired_normals(2 * n_others + 1, _N_PAIRS_UNSEEN)
            # In order of size, so that a few draws represent them all.
            total = sum(
                np.einsum("doee->d", self.spread.covariance[t]) for t in batch.unseen
            )
            ranks = (np.arange(points.shape[1]) + 0.5) * self.n_draws / points.shape[1]
            chosen = np.argsort(total)[ranks.astype(int)].reshape(-1, 2).T.ravel()
            scales = [draws[chosen] for draws in self.spread.covariance]
        else:
            points = paired_normals(n_others, _N_PAIRS)
        result = np.empty(mean.shape)
        for part in row_blocks(len(mean), 2 * points.size, BATCH_VALUES):
            log_odds = factor[part] @ points[-n_others:]
            log_odds += center[part]
            if batch.unseen:
                sd = np.sqrt(unseen_variance(batch.part(part), scales))
                log_odds += against_first(sd * points[:-n_others])
            result[part] = log_mean_softmax(log_odds)
        return result


def _gram(factor: Floats) -> Floats:
    return np.vecdot(factor[:, :, None], factor[:, None])
