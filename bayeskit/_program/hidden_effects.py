"""Exact draws of the effects that the sampler saw only as a sum, or not at all."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bayeskit._approx.algebra import Columns
from bayeskit._approx.layout import term_values
from bayeskit._blocks import row_blocks
from bayeskit._contrasts import center_classes
from bayeskit._logistic_normal import PROBIT_SLOPES, PROBIT_WEIGHTS
from bayeskit._problem import Floats, Problem
from bayeskit._program.reduction import Reduction
from bayeskit._results import Draws, Spread


def split_pool(
    problem: Problem,
    pool: tuple[int, ...],
    total: Floats,
    spread: Spread,
    generator: np.random.Generator,
) -> dict[int, Floats]:
    """Share out (draw, level, effect, output) totals of the first term's levels."""
    if len(pool) == 1:
        return {pool[0]: total}
    variances = [spread.covariance[t][:, None, None, :, 0, 0] for t in pool]
    parts = [np.sqrt(v) * generator.standard_normal(total.shape) for v in variances]
    # Draws from the prior become draws given the total when they share what is missing.
    missing, precision = total - sum(parts), 1 / np.sum(variances, axis=0)
    if problem.n_outputs > 1:  # only differences between classes are known
        weights = precision / precision.sum(axis=-1, keepdims=True)
        missing -= (weights * missing).sum(axis=-1, keepdims=True)
    effects = {}
    for t, part, variance in zip(pool, parts, variances, strict=True):
        part += variance * precision * missing
        first_level = np.empty(total.shape[1], np.intp)
        first_level[problem.terms[t].index] = problem.terms[pool[0]].index
        effects[t] = center_classes(part[:, first_level], axis=-1)
    return effects


def draw_row_effects(
    reduction: Reduction, draws: Draws, generator: np.random.Generator
) -> Floats:
    """Draw the total of the absorbed terms, given draws of the reduced problem."""
    problem, spread = reduction.problem, draws.spread
    variance = np.sum([spread.covariance[t].ravel() for t in reduction.absorbed], 0)
    X = Columns(problem.X, problem.center)
    coef = np.ascontiguousarray(draws.coef[..., 0].T)
    values = [term_values(problem, term) for term in problem.terms]
    levels = reduction.whole.terms[reduction.absorbed[0]].index
    total = np.empty((len(levels), len(variance)))
    for rows in row_blocks(len(levels), len(variance)):
        score = X.dot(coef, rows) + draws.intercept[:, 0]
        for term, own, effects in zip(
            problem.terms, values, draws.effects, strict=True
        ):
            score += np.einsum(
                "re,dre->rd", own[rows], effects[..., 0][:, term.index[rows]]
            )
        y = problem.y[rows, None]
        if spread.sigma is None:
            residual, noise = _latent_residual(2 * y - 1, score, variance, generator)
        else:
            residual, noise = y - score, spread.sigma**2
        share = variance / (variance + noise)
        own_noise = np.sqrt(share * noise) * generator.standard_normal(score.shape)
        total[levels[rows]] = share * residual + own_noise
    return total.T[..., None, None]


def _latent_residual(
    sign: Floats, score: Floats, variance: Floats, generator: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw effect plus noise, given that they put the score on its class's side.

    Logistic noise is a mixture of normals. The chosen one's variance is returned too.
    """
    noises = PROBIT_SLOPES**-2.0
    sds = np.sqrt(noises[:, None] + variance)
    log_chance = log_ndtr(sign * score / sds[:, None])
    chance = PROBIT_WEIGHTS[:, None, None] * np.exp(log_chance - log_chance.max(axis=0))
    cumulative = chance.cumsum(axis=0)
    chosen = (cumulative < generator.random(score.shape) * cumulative[-1]).sum(axis=0)
    log_level = np.take_along_axis(log_chance, chosen[None], axis=0)[0]
    log_level -= generator.standard_exponential(score.shape)
    sd = np.take_along_axis(sds, chosen, axis=0)
    return -sign * sd * ndtri_exp(log_level), noises[chosen]
