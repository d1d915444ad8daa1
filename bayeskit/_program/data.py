"""Chooses how to whiten a problem, and gathers the Stan program's data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeskit._approx.algebra import trace
from bayeskit._program.coef_whitening import (
    Whitening,
    coef_data,
    joint_data,
    sweeping_columns,
)
from bayeskit._program.level_whitening import level_data, no_level_data
from bayeskit._program.likelihood import likelihood_data
from bayeskit._program.pilot import Pilot
from bayeskit._program.priors import prior_data
from bayeskit._program.scale_whitening import scale_data

_MAX_PRIOR_SHARE = 0.3  # of a coefficient's precision, for a t density to stay simple
_MAX_FACTORISED = 24  # parameters, in a Cholesky factorisation for every gradient
_MAX_FACTORISED_WHEN_CAREFUL = 120
_MAX_ROTATION_WORK = 10  # as a multiple of the likelihood's


@dataclass(frozen=True)
class Plan:
    """A choice of coordinates."""

    whitening: Whitening
    local_scales: bool

    @classmethod
    def choose(cls, pilot: Pilot, careful: bool) -> "Plan":
        """Take the quickest coordinates, or spend more on each gradient if careful."""
        where, problem = pilot.where, pilot.where.problem
        local_scales = _needs_local_scales(pilot, careful)
        limit = _MAX_FACTORISED_WHEN_CAREFUL if careful else _MAX_FACTORISED
        likelihood_work = (problem.X.size + len(problem.y)) * where.n_differences
        if problem.terms and where.n_coefs + where.n_effects <= limit:
            whitening = Whitening.JOINT
        elif local_scales:
            is_cheap = where.n_coefs <= limit or where.n_coefs**3 < likelihood_work
            whitening = Whitening.CHOLESKY if is_cheap else Whitening.DIAGONAL
        elif pilot.layout.coef.in_core and (
            where.n_coefs**2 <= _MAX_ROTATION_WORK * max(likelihood_work, 10_000)
        ):
            whitening = Whitening.ROTATION
        else:
            whitening = Whitening.DIAGONAL
        return cls(whitening, local_scales)


def program_data(pilot: Pilot, plan: Plan) -> dict[str, Any]:
    """Return every variable of the program's data block."""
    where = pilot.where
    whitening = scale_data(pilot, plan.local_scales) | no_level_data(pilot)
    if plan.whitening == Whitening.JOINT:
        whitening |= joint_data(pilot)
    else:
        is_diagonal = plan.whitening == Whitening.DIAGONAL
        columns = sweeping_columns(pilot) if is_diagonal else np.arange(where.n_columns)
        swept = pilot.swept(columns)
        whitening |= coef_data(pilot, swept, plan.whitening)
        if where.problem.terms:
            whitening |= level_data(pilot, swept)
    return (
        prior_data(where, plan.local_scales) | likelihood_data(where, pilot) | whitening
    )


def _needs_local_scales(pilot: Pilot, careful: bool) -> bool:
    """Tell whether the prior's tails matter, which favours sampling a mixture."""
    kind, state = pilot.where.problem.prior.kind, pilot.state
    if kind == "normal" or not pilot.where.problem.X.shape[1]:
        return False
    covariance = state.normal.item_covariance(pilot.layout.coef)
    shares = trace(covariance @ state.priors[1]) / pilot.where.n_differences
    return kind == "horseshoe" or careful or bool(shares.max() > _MAX_PRIOR_SHARE)
