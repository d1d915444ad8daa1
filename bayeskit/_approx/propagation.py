"""Expectation propagation, with the scales moved to their posterior mode."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayeskit._approx.algebra import clip_eigenvalues
from bayeskit._approx.layout import Layout
from bayeskit._approx.start import first_state
from bayeskit._approx.sweeps import Outcome, settle
from bayeskit._problem import Floats

_MAX_MOVE = 1.0  # of a log sd in one step
_MEMORY = 8
_MIN_SWEEPS = 6  # after a step, so that the last state is a settled one
_MIN_CURVATURE = 0.1  # the share of it that one update must leave


def propagate(layout: Layout, tolerance: float, max_sweeps: int) -> Outcome:
    """Alternate sweeps and quasi-Newton steps in the scales, to ``tolerance`` sds."""
    state, n_sweeps = first_state(layout), 0
    secants: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    outcome: Outcome | None = None
    anchor, before, limit = None, None, _MAX_MOVE
    while True:
        allowed = max(max_sweeps - n_sweeps, _MIN_SWEEPS)
        outcome, last = settle(state, tolerance, allowed, outcome), outcome
        state, n_sweeps = outcome.state, n_sweeps + outcome.n_sweeps
        # Once the link acts as a step, the data fit only the ratios of the scales, and
        # the iterative solver's errors would steer their size.
        if len(layout.rest_terms) < 2 or not state.is_saturated:
            anchor = outcome
        elif anchor is not None and anchor is not last:
            return replace(anchor, n_sweeps=n_sweeps, converged=False, adrift=True)
        gradient, rough = state.slopes
        if before is not None:
            move, old_gradient = state.theta - before[0], before[1]
            secants.append((move, old_gradient - gradient))
            overshot = move @ (gradient + old_gradient) < 0
            limit = np.abs(move).max() / 2 if overshot else min(2 * limit, _MAX_MOVE)
        step = _newton_step(_corrected(rough, secants), gradient)
        converged = outcome.converged and step @ gradient <= (2 * tolerance) ** 2
        if converged or n_sweeps >= max_sweeps:
            return replace(outcome, n_sweeps=n_sweeps, converged=bool(converged))
        before = state.theta, gradient
        clipped = np.clip(step, -limit, limit)
        if clipped @ gradient <= 0:
            clipped = step * limit / np.abs(step).max()
        state, n_sweeps = state.at(state.theta + clipped), n_sweeps + 1


def _newton_step(curvature: Floats, gradient: Floats) -> Floats:
    """Solve for the step, which leads uphill even if rounding spoilt the curvature."""
    unit = np.sqrt(np.abs(curvature.diagonal()) + 1e-12)
    scaled = clip_eigenvalues(curvature / np.outer(unit, unit), 1e-10)
    return np.linalg.solve(scaled, gradient / unit) / unit


def _corrected(rough: Floats, secants: Iterable[tuple[Floats, Floats]]) -> Floats:
    """Apply damped BFGS updates to the rough curvature.

    That ignores how sites follow the scales and how terms stand in for each other.
    """
    curvature = rough.copy()
    for move, fall in secants:
        expected = curvature @ move
        size, found = move @ expected, move @ fall
        if size <= 0:
            continue
        if found < _MIN_CURVATURE * size:
            share = (1 - _MIN_CURVATURE) * size / (size - found)
            fall = share * fall + (1 - share) * expected
        curvature += np.outer(fall, fall) / (move @ fall)
        curvature -= np.outer(expected, expected) / size
    return curvature
