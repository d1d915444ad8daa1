"""One normal posterior that allows for the uncertainty of the scales."""

from dataclasses import replace

import numpy as np

from bayeskit._approx.algebra import root
from bayeskit._approx.normal import Effort, Normal
from bayeskit._approx.sweeps import Outcome, settle
from bayeskit._approx.uncertainty import Uncertainty
from bayeskit._problem import Floats

_N_SCALE_DRAWS = 4096
_TOLERANCE = 0.05
_MAX_SWEEPS = 10
_MAX_SOLVER_STEPS = 100
_MANY_ENTRIES = 200_000  # of the sparse design, above which probes are costly


def average_over_scales(
    outcome: Outcome, uncertainty: Uncertainty
) -> tuple[Floats, Normal]:
    """Return typical scales, and the mean and covariance over all likely ones."""
    state = outcome.state
    layout, mean = state.layout, state.normal.mean
    theta, extra = state.theta, uncertainty.response
    if len(theta):
        draws = uncertainty.draw(_N_SCALE_DRAWS, np.random.default_rng(0))
        # Means level off as an sd nears zero or grows past what the data allow.
        far = 2.5 * np.maximum(uncertainty.reach, np.minimum(uncertainty.above, 0.3))
        moves = np.clip(draws - uncertainty.mode, -far, far) + uncertainty.mode - theta
        mean = mean + uncertainty.response @ moves.mean(axis=0)
        mean += uncertainty.bend @ np.abs(moves).mean(axis=0)
        extra = uncertainty.response @ root(np.atleast_2d(np.cov(moves.T)))

        # Variances are nearly linear in a prior variance, so use its mean.
        n_sds, theta = layout.scales.n_sds, draws.mean(axis=0)
        theta[:n_sds] = 0.5 * np.log(np.exp(2 * draws[:, :n_sds]).mean(axis=0))
        state = settle(state.at(theta), _TOLERANCE, _MAX_SWEEPS, outcome).state
    if not layout.is_direct:
        n_probes = 16 if layout.rest.matrix.size > _MANY_ENTRIES else 48
        state = state.at(theta, Effort(n_probes, _MAX_SOLVER_STEPS))
    loading = np.hstack([state.normal.loading, extra])
    return theta, replace(state.normal, mean=mean, loading=loading)
