"""The posterior of the scale parameters, from gradients on either side of its mode."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayeskit._approx.algebra import clip_eigenvalues
from bayeskit._approx.propagation import Outcome, State
from bayeskit._problem import Floats

_REACH = 1.3  # of each look, in sds
_SWEEPS_PER_LOOK = 2
_MAX_WIDTH = 1.5
_MAX_REFIT_WORK = 3e7  # rows times entries of a site times scales


@dataclass(frozen=True)
class Uncertainty:
    """Split normal margins around the mode, joined by a normal copula."""

    mode: Floats
    below: Floats  # (slot,) the sd on each side
    above: Floats
    correlation: Floats  # (slot, slot)
    reach: Floats  # (slot,) how far from the mode the slopes were measured
    response: Floats  # (latent, slot) slope of the latent mean

    def draw(self, n_draws: int, generator: np.random.Generator) -> Floats:
        noise = generator.standard_normal((n_draws, len(self.mode)))
        level = ndtr(noise @ np.linalg.cholesky(self.correlation).T)
        share = self.below / (self.below + self.above)
        lower = self.below * ndtri(np.minimum(level / share, 1) / 2)
        upper = self.above * ndtri(np.minimum((1 - level) / (1 - share), 1) / 2)
        return self.mode + lower - upper


def explore(outcome: Outcome) -> Uncertainty:
    """Look a little over one sd along each scale, both ways."""
    state = outcome.state
    size = len(state.theta)
    response = np.empty((state.layout.n_latent, size))
    if not size:
        empty = np.empty(0)
        return Uncertainty(empty, empty, empty, np.empty((0, 0)), empty, response)
    evidence = state.evidence()
    gradient, rough = evidence.slopes()
    reach = _REACH / np.sqrt(rough.diagonal())
    refit = state.layout.is_direct and state.sites.precision.size * size < _MAX_REFIT_WORK

    def look(theta: Floats) -> tuple[Floats, Floats]:
        if refit:
            moved = refitted(outcome, theta)
            return moved.evidence().slopes()[0], moved.normal.mean
        guess = evidence.at(theta)
        return guess.slopes()[0], guess.means()

    left, right = np.empty((size, size)), np.empty((size, size))
    for slot, offset in enumerate(np.diag(reach)):
        (low, low_mean), (high, high_mean) = (
            look(state.theta + sign * offset) for sign in (-1, 1)
        )
        left[slot] = (low - gradient) / reach[slot]
        right[slot] = (gradient - high) / reach[slot]
        response[:, slot] = (high_mean - low_mean) / (2 * reach[slot])

    sides = [np.maximum(side.diagonal(), _MAX_WIDTH**-2) for side in (left, right)]
    unit = np.sqrt((sides[0] + sides[1]) / 2)
    curvature = (left + right + left.T + right.T) / (4 * np.outer(unit, unit))
    np.fill_diagonal(curvature, 1.0)
    covariance = np.linalg.inv(clip_eigenvalues(curvature, 0.05))
    inflation = np.sqrt(covariance.diagonal())
    below, above = (np.minimum(inflation / np.sqrt(side), _MAX_WIDTH) for side in sides)
    correlation = covariance / np.outer(inflation, inflation)
    return Uncertainty(state.theta, below, above, correlation, reach, response)


def refitted(outcome: Outcome, theta: Floats) -> State:
    """Move to other scales, and let the sites follow."""
    state = outcome.state.at(theta)
    if state.layout.problem.family != "gaussian":
        for _ in range(_SWEEPS_PER_LOOK):
            state = state.sweep(theta, outcome.damping)
    return state
