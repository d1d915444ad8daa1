"""The approximate engine: a problem in, moments and a verdict on them out."""

from collections.abc import Sequence

import numpy as np

from bayeskit._approx.algebra import root
from bayeskit._approx.averaging import average_over_scales
from bayeskit._approx.doubts import find_doubts
from bayeskit._approx.layout import Component, arrange
from bayeskit._approx.normal import Normal
from bayeskit._approx.propagation import propagate
from bayeskit._approx.row_space import find_row_space
from bayeskit._approx.uncertainty import explore
from bayeskit._contrasts import center_classes, from_differences
from bayeskit._limits import check_approximation_size
from bayeskit._problem import Floats, Problem
from bayeskit._results import Block, Diagnostics, Moments

_TOLERANCE = 0.05
_MAX_SWEEPS = 150


def approximate(
    problem: Problem, n_draws: int, seed: int, term_names: Sequence[str]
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

    theta, normal = average_over_scales(outcome, uncertainty)

    intercept, coef = _block(normal, layout.intercept), _block(normal, layout.coef)
    if problem.prior.intercept_scale is None:
        zeros = np.zeros((1, *intercept.loading.shape[1:]))
        intercept = Block(np.zeros(zeros.shape[:3]), zeros, zeros[..., :0])
    if row_space is not None:
        # Directions that no row spans keep their prior.
        learned = layout.scales.learned
        scale = row_space.free_scale * (
            1 if learned is None else np.exp(theta[learned])
        )
        classes = center_classes(np.eye(problem.n_outputs), axis=0)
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
    doubts = find_doubts(outcome, uncertainty, normal, term_names)
    return moments, Diagnostics(not doubts, doubts, n_iterations=outcome.n_sweeps)


def _block(normal: Normal, component: Component) -> Block:
    """Move a component from class differences to classes that sum to zero."""
    to_classes = from_differences(normal.layout.problem.n_outputs)
    size = to_classes.shape[1]

    def lift(items: Floats) -> Floats:
        shape = (len(items), component.size // size, size, items.shape[2])
        return to_classes @ items.reshape(shape)

    mean = component.items(normal.mean[:, None])
    own = normal.own(component)
    noise = mean[..., :0] if own is None else root(own)
    return Block(lift(mean)[..., 0], lift(component.items(normal.loading)), lift(noise))
