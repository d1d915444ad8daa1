"""A posterior that is held as draws."""

import numpy as np

from bayeskit._blocks import row_blocks
from bayeskit._posterior.batches import Batch, Batches, Parts
from bayeskit._posterior.logistic import log_proba_of_blurred_draws, log_proba_of_draws
from bayeskit._posterior.softmax import against_first, log_mean_softmax, paired_normals
from bayeskit._posterior.source import (
    ALL,
    BATCH_VALUES,
    Chosen,
    Lookup,
    Source,
    Summary,
    central_interval,
)
from bayeskit._posterior.unseen import unseen_variance
from bayeskit._problem import Floats
from bayeskit._results import Draws

_TASK_VALUES = 2**23  # rows times outputs times draws
_MIN_PAIRS = 4000  # of points that integrate unseen levels out of a softmax


class SampledSource(Source):
    """Predicts by averaging over the draws."""

    def __init__(self, draws: Draws) -> None:
        self.n_chains, self.n_draws = draws.n_chains, len(draws.intercept)
        self.spread, self.sample_stats = draws.spread, draws.sample_stats
        fixed = np.concatenate([draws.intercept[:, None], draws.coef], axis=1)
        self._fixed = _draws_last(fixed)
        self._effects = tuple(_draws_last(effects) for effects in draws.effects)
        self.fixed_mean = self._fixed.mean(axis=-1)
        self.effect_means = tuple(effects.mean(axis=-1) for effects in self._effects)

    @property
    def task_rows(self) -> int:
        return max(_TASK_VALUES // self._fixed[0].size, 1)

    def fixed_draws(self) -> Floats:
        return self._fixed

    def effect_lookup(self, term: int, draws: Chosen = ALL) -> Lookup:
        return np.ascontiguousarray(self._effects[term][..., draws]).__getitem__

    def effect_summary(self, term: int, mix: Floats, prob: float) -> Summary:
        effects = self._effects[term]
        sd, bounds = np.empty(effects.shape[:-1]), np.empty((*effects.shape[:-1], 2))
        for part in row_blocks(len(effects), effects[0].size, BATCH_VALUES):
            draws = np.einsum("fe,leod->lfod", mix, effects[part])
            sd[part] = draws.std(axis=-1, ddof=1)
            bounds[part] = central_interval(draws, prob)
        return mix @ self.effect_means[term], sd, bounds[..., 0], bounds[..., 1]

    def log_proba(self, batches: Batches) -> Parts:
        is_binary = self.fixed_mean.shape[1] == 1
        average = self._average_logistic if is_binary else self._average_softmax
        for batch, logits in self.linear_draws(batches):
            yield batch, average(batch, logits)

    def linear_variance(self, batches: Batches) -> Parts:
        for batch, linear in self.linear_draws(batches):
            deviation = linear[:, 0]
            deviation -= deviation.mean(axis=1, keepdims=True)
            yield batch, np.vecdot(deviation, deviation) / self.n_draws

    def _average_logistic(self, batch: Batch, logits: Floats) -> Floats:
        if not batch.unseen:
            return log_proba_of_draws(logits[:, 0])
        variance = unseen_variance(batch, self.spread.covariance)
        return log_proba_of_blurred_draws(logits[:, 0], variance[:, 0])

    def _average_softmax(self, batch: Batch, logits: Floats) -> Floats:
        log_odds = against_first(logits)
        if not batch.unseen:
            return log_mean_softmax(log_odds)
        # Each draw meets its own few points, so that together they fill the space.
        n_classes = logits.shape[1]
        n_pairs = -(-_MIN_PAIRS // self.n_draws) * self.n_draws
        points = paired_normals(n_classes, n_pairs).reshape(n_classes, -1, self.n_draws)
        sd = np.sqrt(unseen_variance(batch, self.spread.covariance))
        result = np.empty(logits.shape[:2])
        for part in row_blocks(len(logits), points.size, BATCH_VALUES):
            noise = (sd[part] if len(sd) > 1 else sd)[:, :, None] * points
            blurred = log_odds[part, :, None] + against_first(noise)
            result[part] = log_mean_softmax(blurred.reshape(*blurred.shape[:2], -1))
        return result


def _draws_last(draws: Floats) -> Floats:
    return np.moveaxis(draws, 0, -1).copy()
