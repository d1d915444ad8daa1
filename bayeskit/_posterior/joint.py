"""Draws of the linear predictor that hold for several rows together."""

from collections.abc import Iterator, Sequence

from bayeskit._posterior.batches import Batch, Batches
from bayeskit._posterior.levels import unseen_lookup
from bayeskit._posterior.source import ALL, Chosen, Source, add_effects
from bayeskit._problem import Floats


def joint_draws(
    source: Source,
    batches: Batches,
    seeds: Sequence[Sequence[int]],
    draws: Chosen = ALL,
) -> Iterator[tuple[Batch, Floats, list[Floats]]]:
    """Yield (row, output, draw) draws, and per term the effects that went into them.

    The effects are shaped (row, effect, output, draw). Those of an unseen level are
    drawn from its entry in ``seeds``, so that its rows share them.
    """
    known = [source.effect_lookup(term, draws) for term in range(len(seeds))]
    unseen = {
        term: unseen_lookup(source.spread.covariance[term][draws], seeds[term])
        for term in range(len(seeds))
        if seeds[term]
    }
    for batch, linear in source.fixed_part(batches, draws):
        effects = [
            (unseen[term] if term in batch.unseen else known[term])(levels)
            for term, levels in enumerate(batch.levels)
        ]
        for of_term, multipliers in zip(effects, batch.multipliers, strict=True):
            add_effects(linear, of_term, multipliers)
        yield batch, linear, effects
