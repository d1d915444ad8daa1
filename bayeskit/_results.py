"""What an engine returns, in the standard units of its problem.

The "output" axis has one entry per class in a categorical model, where intercepts,
coefficients and effects sum to zero along it. Otherwise it has length one.
"""

from dataclasses import dataclass, field
from math import nan

from bayeskit._problem import Floats


@dataclass(frozen=True)
class Spread:
    """Draws of the scale parameters, chain after chain."""

    covariance: tuple[Floats, ...]  # per term (draw, output, effect, effect)
    sigma: Floats | None  # (draw,) noise of a Gaussian model
    learned_scale: Floats | None  # (draw,) the factor s of Prior


@dataclass(frozen=True)
class Draws:
    """A posterior as draws, chain after chain."""

    n_chains: int
    intercept: Floats  # (draw, output); zeros when the model has none
    coef: Floats  # (draw, predictor, output)
    effects: tuple[Floats, ...]  # per term (draw, level, effect, output)
    spread: Spread
    # (chain, draw) arrays under ArviZ's names: lp, acceptance_rate, step_size,
    # tree_depth, n_steps, diverging, energy, reached_max_treedepth.
    sample_stats: dict[str, Floats]


@dataclass(frozen=True)
class Block:
    """Normal items: ``mean[i] + loading[i] @ shared + noise[i] @ own[i]``.

    ``shared`` and ``own`` are standard normal. All blocks of one posterior use the same
    ``shared``; each item has its own ``own``, whose axis may be empty.
    """

    mean: Floats  # (item, effect, output)
    loading: Floats  # (item, effect, output, shared)
    noise: Floats  # (item, effect, output, own)


@dataclass(frozen=True)
class Moments:
    """A posterior as a normal distribution, with draws of the scales beside it."""

    intercept: Block  # one item, one effect
    coef: Block  # an item per predictor, one effect
    # (predictor, rank). If given, the coefficients' own noise is projected off these
    # orthonormal columns after it is divided by Prior.coef_scale, then multiplied back.
    # The noise of a predictor is zero, or coef_scale times a factor common to all.
    coef_basis: Floats | None
    coef_scale: Floats  # (predictor,) Prior.coef_scale
    effects: tuple[Block, ...]  # per term, an item per level
    spread: Spread
    n_draws: int  # the length of the draws in spread
    seed: int


@dataclass(frozen=True)
class Diagnostics:
    """How far a fit can be trusted. A figure that the engine lacks is NaN.

    Attributes
    ----------
    converged : bool
        Whether the fit passed every check of its engine.
    problems : tuple of str
        Each failed check, with what to change.
    max_r_hat, min_ess_bulk, min_ess_tail : float
        The worst value over the parameters.
    n_divergent, n_max_treedepth : float
        Kept draws that diverged, and that hit the sampler's depth limit.
    n_reruns : float
        How often the sampler started again with safer settings.
    n_iterations : float
        Sweeps that the approximation took.
    """

    converged: bool
    problems: tuple[str, ...] = field(default=())
    max_r_hat: float = nan
    min_ess_bulk: float = nan
    min_ess_tail: float = nan
    n_divergent: float = nan
    n_max_treedepth: float = nan
    n_reruns: float = nan
    n_iterations: float = nan
