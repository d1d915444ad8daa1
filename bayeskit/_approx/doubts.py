"""Signs that the approximation is far from the posterior."""

import numpy as np

from bayeskit._approx.algebra import trace
from bayeskit._approx.cavity import cavities
from bayeskit._approx.propagation import Outcome, State
from bayeskit._approx.uncertainty import Uncertainty

_MIN_LEVELS = 5
_MAX_UPPER_WIDTH = 0.6  # of a log sd
_MAX_PRIOR_SHARE = 0.15  # of a coefficient's precision, under a heavy-tailed prior
_MAX_SOFTMAX_VARIANCE = 4.0  # of a typical class difference
_MAX_WIDE_LEVERAGE = 0.5


def find_doubts(outcome: Outcome, uncertainty: Uncertainty) -> tuple[str, ...]:
    """Return each reason not to trust a fit, with the way out."""
    state = outcome.state
    layout, problem = state.layout, state.layout.problem
    reasons = []
    if not outcome.converged:
        reasons.append(f"it had not settled after {outcome.n_sweeps} sweeps")
    for number, term in enumerate(problem.terms):
        widths = uncertainty.above[layout.scales.terms[number].sd]
        if term.n_levels < _MIN_LEVELS or widths.max() > _MAX_UPPER_WIDTH:
            reasons.append(
                f"the data say little about the sd of term {number + 1} of group_col, "
                f"which has {term.n_levels} levels"
            )
    if problem.prior.kind != "normal" and _prior_share(state) > _MAX_PRIOR_SHARE:
        reasons.append(
            f'the tails of prior="{problem.prior.kind}" matter to some coefficients'
        )
    if problem.family == "categorical":
        variance = trace(cavities(state.normal, state.sites)[1]) / layout.n_differences
        if np.average(variance, weights=problem.weight) > _MAX_SOFTMAX_VARIANCE:
            reasons.append("the classes are nearly separable")
    if not layout.coef.in_core:
        learned = state.evidence().items[1].n_effective / layout.n_differences
        if learned > _MAX_WIDE_LEVERAGE * problem.weight.sum():
            reasons.append("there are too few rows for so many predictors")
    return tuple(
        f'The approximation may be off, because {reason}. Use inference="nuts".'
        for reason in reasons
    )


def _prior_share(state: State) -> float:
    """Return the largest share of a coefficient's precision that its prior gives."""
    covariance = state.normal.item_covariance(state.layout.coef)
    shares = trace(covariance @ state.priors[1]) / state.layout.n_differences
    return float(shares.max(initial=0.0))
