"""Where the sweeps begin: the posterior mode under a guess at the scales."""

import numpy as np

from bayeskit._approx.layout import Layout
from bayeskit._approx.sites import Cavities, log_likelihood
from bayeskit._approx.state import State
from bayeskit._problem import Floats

_MAX_NEWTON_STEPS = 30
_NEWTON_TOLERANCE = 2.0  # in posterior sds


def first_state(layout: Layout) -> State:
    """Find the mode by Newton steps with a line search, which cannot run away."""
    problem, size = layout.problem, layout.n_differences
    theta, local = _first_scales(layout), np.ones(problem.X.shape[1])
    no_spread = np.zeros((len(problem.y), size, size))
    latent = np.zeros(layout.n_latent)
    if len(layout.intercept.item_variance) and problem.family != "gaussian":
        counts = np.bincount(problem.y.astype(int), problem.weight, size + 1) + 0.5
        odds = counts[1:] / counts[0] if size == 1 else counts[:-1] / counts[-1]
        latent[:size] = np.log(odds)
    scores = layout.scores(latent)
    state, height = None, None
    for _ in range(_MAX_NEWTON_STEPS):
        state = State.of(layout, Cavities(scores, no_spread), theta, local, state)
        if problem.family == "gaussian":
            break
        normal = state.normal
        if height is None:
            height = _log_density(state, latent, scores)
        step, score_step = normal.mean - latent, layout.scores(normal.mean) - scores
        length = 1.0
        while length > 1e-6:
            trial = latent + length * step, scores + length * score_step
            gained = _log_density(state, *trial) - height
            if gained >= 0:
                break
            length /= 2
        (latent, scores), height = trial, height + gained
        if length == 1 and 2 * gained < _NEWTON_TOLERANCE**2 * max(len(latent) / 20, 1):
            break
    assert state is not None
    return state


def _first_scales(layout: Layout) -> Floats:
    scales = layout.scales
    theta = np.zeros(scales.size)
    theta[: scales.n_sds] = np.log(np.minimum(scales.prior_scale, 0.6))
    if scales.learned is not None:
        total = layout.coef.item_variance.sum()
        theta[scales.learned] = -0.5 * np.log(max(total / 2, 1.0))
    return theta


def _log_density(state: State, latent: Floats, scores: Floats) -> float:
    density = log_likelihood(state.layout.problem, scores)
    for component, prior in zip(state.layout.components, state.priors, strict=True):
        items = component.items(latent)
        density -= 0.5 * np.einsum("ni,nij,nj->", items, prior, items)
    return density
