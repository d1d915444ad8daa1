"""Expectation propagation under fixed scales.

A sweep renews all sites at once. Plain sweeps oscillate on separable data, so the next
point is extrapolated from the last few.
"""

from dataclasses import dataclass

import numpy as np

from bayeskit._approx.acceleration import Accelerator
from bayeskit._approx.algebra import root
from bayeskit._approx.cavity import cavities
from bayeskit._approx.normal import Normal
from bayeskit._approx.sites import Cavities
from bayeskit._approx.state import State
from bayeskit._problem import Floats

_EXACT = "gaussian", "normal"
_MIN_DAMPING = 0.1
_NEGLIGIBLE = 0.05  # in posterior sds; sites follow by a small share of that
_SHARE_OF_GRADIENT = 0.25  # that a last sweep may still change


@dataclass(frozen=True)
class Outcome:
    """Where the sweeps ended."""

    state: State
    n_sweeps: int
    converged: bool
    accelerator: Accelerator
    adrift: bool = False  # stopped because all scales kept growing together


def settle(
    state: State, tolerance: float, max_sweeps: int, nearby: Outcome | None
) -> Outcome:
    """Sweep until a sweep moves the posterior by less than ``tolerance`` sds.

    Far from the scales' mode only their gradient is wanted, which is known sooner.
    The outcome of a ``nearby`` run speeds up the first sweeps.
    """
    accelerator = Accelerator() if nearby is None else nearby.accelerator.branch()
    layout = state.layout
    problem = layout.problem
    if layout.is_direct and (
        (problem.family, problem.prior.kind) == _EXACT or _barely_moved(state, nearby)
    ):
        return Outcome(state, 0, True, accelerator)
    damping, last_length = 1.0, np.inf
    for n_sweeps in range(1, max_sweeps + 1):
        point, step, unit = _proposal(state)
        length = float(np.linalg.norm(unit * step))
        if length > 1.5 * last_length:
            accelerator.forget()
            damping = max(0.6 * damping, _MIN_DAMPING)
        move = accelerator.move(point, step, unit, damping)
        state, before = _state_at(point + move, state), state
        gradient, curvature = state.slopes
        in_sds = np.array([gradient, gradient - before.slopes[0]])
        steepness, drift = np.abs(in_sds / np.sqrt(curvature.diagonal())).max(
            axis=1, initial=0.0
        )
        size = max(_change(before.normal, state.normal), 2 * drift) / damping
        if size < max(tolerance, 2 * _SHARE_OF_GRADIENT * steepness):
            return Outcome(state, n_sweeps, True, accelerator)
        last_length = length
    return Outcome(state, max_sweeps, False, accelerator)


def _barely_moved(state: State, nearby: Outcome | None) -> bool:
    """Tell whether the rows so outweigh the prior that new scales leave the sites."""
    return (
        nearby is not None
        and nearby.converged
        and not state.layout.terms
        and state.layout.problem.prior.kind == "normal"
        and _change(nearby.state.normal, state.normal) < _NEGLIGIBLE
    )


def _proposal(state: State) -> tuple[Floats, Floats, Floats]:
    """Return the state as a vector, a plain sweep's step, and each entry's weight."""
    local = np.log(state.local)
    parts = [(local, np.log(state.matched_local()) - local, np.ones(len(local)))]
    if state.layout.problem.family != "gaussian":
        old, (mean, variance) = state.cavities, cavities(state.normal, state.sites)
        unit = np.sqrt(np.abs(np.einsum("nii->ni", state.information.rows)))
        parts += [
            (old.mean, mean - old.mean, unit),
            (
                old.spread,
                root(variance) - old.spread,
                unit.repeat(unit.shape[1], axis=1),
            ),
        ]
    point, step, unit = (
        np.concatenate([part.ravel() for part in kind])
        for kind in zip(*parts, strict=True)
    )
    return point, step, unit


def _state_at(point: Floats, previous: State) -> State:
    old = new = previous.cavities
    local, mean, spread = np.split(
        point, np.cumsum([len(previous.local), old.mean.size])
    )
    if mean.size:
        new = Cavities(mean.reshape(old.mean.shape), spread.reshape(old.spread.shape))
    return State.of(previous.layout, new, previous.theta, np.exp(local), previous)


def _change(before: Normal, after: Normal) -> float:
    """Return the typical change of means and variances in the worst component."""
    worst = 0.0
    for component in after.layout.components:
        old, new = (normal.variances(component).ravel() for normal in (before, after))
        shift = (after.mean - before.mean)[component.span]
        if len(new):
            worst = max(worst, np.mean(shift**2 / new + np.log(new / old) ** 2 / 4))
    return float(np.sqrt(worst))
