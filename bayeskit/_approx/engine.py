"""The approximate engine: a problem in, moments and a verdict on them out."""

from dataclasses import replace

import numpy as np

from bayeskit._approx.algebra import root
from bayeskit._approx.doubts import find_doubts
from bayeskit._approx.layout import Component, arrange
from bayeskit._approx.normal import Effort, Normal
from bayeskit._approx.propagation import propagate
from bayeskit._approx.row_space import find_row_space
from bayeskit._approx.scales import centered_classes
from bayeskit._approx.uncertainty import Uncertainty, explore, refitted
from bayeskit._limits import check_approximation_size
from bayeskit._problem import Floats, Problem
from bayeskit._results import Block, Diagnostics, Moments

_TOLERANCE = 0.02
_MAX_SWEEPS = 100
_MANY_ENTRIES = 500_000  # of the sparse design, above which probes are costly


def approximate(
    problem: Problem, n_draws: int, seed: int
) -> tuple[Moments, Diagnostics]:
    """Approximate the posterior. Only the draws of the scales depend on the seed."""
    if problem.prior.kind == "horseshoe":
        raise ValueError(
            'inference="approx" cannot fit prior="horseshoe", whose posterior is far '
            'from normal. Use inference="nuts", or prior="normal" with '
            'prior_scale="learn".'
        )
    row_space = find_row_space(problem)
    layout = arrange(problem if row_space is None else row_space.problem)
    check_approximation_size(layout.n_latent, layout.n_core)
    outcome = propagate(layout, _TOLERANCE, _MAX_SWEEPS)
    uncertainty = explore(outcome)

    # Means and variances are nearly linear in a prior variance, so use its mean.
    typical = uncertainty.draw(4096, np.random.default_rng(0))
    n_sds = layout.scales.n_sds
    theta = typical.mean(axis=0)
    theta[:n_sds] = 0.5 * np.log(np.exp(2 * typical[:, :n_sds]).mean(axis=0))
    state = outcome.state
    if not layout.is_direct:
        n_probes = 16 if layout.rest.matrix.size > _MANY_ENTRIES else 48
        state = state.at(theta, Effort(n_probes, max_steps=100))
    elif len(theta):
        state = refitted(outcome, theta)
    extra = _scale_loading(uncertainty, typical, n_sds)
    normal = replace(state.normal, loading=np.hstack([state.normal.loading, extra]))

    intercept, coef = _block(normal, layout.intercept), _block(normal, layout.coef)
    if problem.prior.intercept_scale is None:
        zeros = np.zeros((1, *intercept.loading.shape[1:]))
        intercept = Block(np.zeros(zeros.shape[:3]), zeros, zeros[..., :0])
    if row_space is not None:
        # Directions that no row spans keep their prior.
        learned = layout.scales.learned
        scale = row_space.free_scale * (1 if learned is None else np.exp(theta[learned]))
        n_outputs = problem.n_outputs
        classes = np.eye(n_outputs) - (n_outputs > 1) / n_outputs
        noise = scale[:, None, None, None] * classes
        coef = Block(row_space.expand(coef.mean), row_space.expand(coef.loading), noise)
    moments = Moments(
        intercept,
        coef,
        None if row_space is None else row_space.basis,
        problem.prior.coef_scale,
        tuple(_block(normal, term) for term in layout.terms),
        layout.scales.spread(uncertainty.draw(n_draws, np.random.default_rng(seed))),
        n_draws,
        seed,
    )
    doubts = find_doubts(outcome, uncertainty)
    return moments, Diagnostics(not doubts, doubts, n_iterations=outcome.n_sweeps)


def _scale_loading(uncertainty: Uncertainty, draws: Floats, n_sds: int) -> Floats:
    """Return how the latent vector varies because the scales are uncertain."""
    if not draws.size:
        return uncertainty.response
    # A mean follows an sd more linearly than its log, which has a long left tail.
    reach = uncertainty.reach[:n_sds]
    moves = draws - uncertainty.mode
    moves[:, :n_sds] = np.exp(moves[:, :n_sds]) * reach / np.sinh(reach)
    return uncertainty.response @ root(np.atleast_2d(np.cov(moves.T)))


def _block(normal: Normal, component: Component) -> Block:
    """Move a component from class differences to classes that sum to zero."""
    to_classes = centered_classes(normal.layout.problem.n_outputs)
    size = to_classes.shape[1]

    def lift(items: Floats) -> Floats:
        shape = (len(items), component.size // size, size, items.shape[2])
        return to_classes @ items.reshape(shape)

    mean = component.items(normal.mean[:, None])
    own = normal.own(component)
    noise = mean[..., :0] if own is None else root(own)
    return Block(lift(mean)[..., 0], lift(component.items(normal.loading)), lift(noise))
