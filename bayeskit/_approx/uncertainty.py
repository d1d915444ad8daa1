"""The posterior of the scale parameters, from gradients on either side of its mode."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayeskit._approx.algebra import clip_eigenvalues, trace
from bayeskit._approx.skewness import missed_evidence
from bayeskit._approx.state import State
from bayeskit._approx.sweeps import Outcome, settle
from bayeskit._problem import Floats

_REACH = 1.3  # of each look, in sds
_SWEEPS_PER_LOOK = 6
_LOOK_TOLERANCE = 0.1
_NARROW = 0.2  # a reach below which the two sides are alike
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
    bend: Floats  # (latent, slot) half the slope above less that below
    flattening: Floats  # (slot,) slope of the log sd that the sites give the scores
    correction: Floats  # (slot,) the part of the mode that `missed_evidence` gave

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
    response, bend = np.zeros((2, state.layout.n_latent, size))
    gradient, rough = state.slopes
    reach = _REACH / np.sqrt(rough.diagonal())
    if not size or not (outcome.converged or state.layout.is_direct):
        # Away from the mode, the looks would be costly and mislead.
        width, zeros = reach / _REACH, np.zeros(size)
        return Uncertainty(
            state.theta, width, width, np.eye(size), reach, response, bend, zeros, zeros
        )
    sites_follow = state.sites.precision.size * size < _MAX_REFIT_WORK
    missed, info = missed_evidence(state), _total_info(state)

    def look(slot: int, offset: float) -> tuple[Floats, Floats, float, float]:
        """Return one side's curvature, response, missed gradient and flattening."""
        moved = state.at(state.theta + offset * np.eye(size)[slot])
        if sites_follow:
            moved = settle(moved, _LOOK_TOLERANCE, _SWEEPS_PER_LOOK, outcome).state
        return (
            (gradient - moved.slopes[0]) / offset,
            (moved.normal.mean - state.normal.mean) / offset,
            (missed_evidence(moved) - missed) / offset,
            np.log(info / _total_info(moved)) / (2 * offset),
        )

    left, right = np.empty((2, size, size))
    missed_gradient, flattening = np.empty((2, size))
    for slot, offset in enumerate(reach):
        high = look(slot, offset)
        low = look(slot, -offset) if offset > _NARROW else high
        left[slot], right[slot] = low[0], high[0]
        response[:, slot], bend[:, slot] = (
            (high[1] + low[1]) / 2,
            (high[1] - low[1]) / 2,
        )
        missed_gradient[slot] = (high[2] + low[2]) / 2
        flattening[slot] = (high[3] + low[3]) / 2

    sides = [np.maximum(side.diagonal(), _MAX_WIDTH**-2) for side in (left, right)]
    unit = np.sqrt((sides[0] + sides[1]) / 2)
    curvature = (left + right + left.T + right.T) / (4 * np.outer(unit, unit))
    np.fill_diagonal(curvature, 1.0)
    covariance = np.linalg.inv(clip_eigenvalues(curvature, 0.05))
    inflation = np.sqrt(covariance.diagonal())
    below, above = (np.minimum(inflation / np.sqrt(side), _MAX_WIDTH) for side in sides)
    correlation = covariance / np.outer(inflation, inflation)
    width = (below + above) / 2
    # A last Newton step, which is trusted no further than the looks went.
    covariance = correlation * np.outer(width, width)
    correction = np.clip(covariance @ missed_gradient, -_NARROW, _NARROW)
    mode = state.theta + np.clip(covariance @ gradient, -reach, reach) + correction
    return Uncertainty(
        mode, below, above, correlation, reach, response, bend, flattening, correction
    )


def _total_info(state: State) -> float:
    return float(trace(state.information.rows).sum()) + 1e-100
