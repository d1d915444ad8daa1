"""Expectation propagation, with the scales moved to their posterior mode."""

from dataclasses import dataclass

import numpy as np

from bayeskit._approx.algebra import invert, trace
from bayeskit._approx.cavity import cavities
from bayeskit._approx.evidence import Evidence
from bayeskit._approx.information import Information
from bayeskit._approx.layout import Layout
from bayeskit._approx.normal import Effort, Normal, solve
from bayeskit._approx.sites import Sites, log_likelihood, match_moments
from bayeskit._problem import DEGREES_OF_FREEDOM, Floats

_SWEEP_EFFORT = Effort(n_probes=8, max_steps=8)
_MAX_NEWTON_STEPS = 30
_NEWTON_TOLERANCE = 2.0  # in posterior sds


@dataclass(frozen=True)
class State:
    """Sites and scales, with the posterior that they give."""

    sites: Sites
    information: Information
    theta: Floats
    local: Floats  # (predictor,) variances that let a normal prior mimic a Student t
    covariances: list[Floats]  # of each component's prior
    priors: list[Floats]  # precisions, (item, entry, entry) per component
    gain: float  # 1 / sigma**2 in a Gaussian model, otherwise 1
    normal: Normal

    @property
    def layout(self) -> Layout:
        return self.information.layout

    def evidence(self) -> Evidence:
        return Evidence.of(self.normal, self.theta, self.covariances, self.local)

    def sweep(
        self,
        theta: Floats,
        damping: float = 1.0,
        effort: Effort = _SWEEP_EFFORT,
    ) -> "State":
        """Renew all sites at once, and solve under new scales."""
        sites, information = self.sites, self.information
        problem = self.layout.problem
        if problem.family != "gaussian":
            matched = match_moments(problem, *cavities(self.normal, sites))
            sites = sites.toward(matched, damping)
            information = Information(self.layout, sites)
        return _solved(sites, information, theta, self._local(), self.normal, effort)

    def at(self, theta: Floats, effort: Effort = _SWEEP_EFFORT) -> "State":
        """Solve under new scales with the same sites."""
        arguments = (self.sites, self.information, theta, self.local, self.normal)
        return _solved(*arguments, effort)

    def _local(self) -> Floats:
        df = DEGREES_OF_FREEDOM[self.layout.problem.prior.kind]
        if np.isinf(df):
            return self.local
        coef = self.layout.coef
        mean = coef.items(self.normal.mean)
        squares = self.normal.item_covariance(coef) + mean[:, :, None] * mean[:, None]
        size = trace(squares @ invert(self.covariances[1])) / coef.size
        return (df + size / coef.item_variance) / (df + 1)


def _solved(
    sites: Sites,
    information: Information,
    theta: Floats,
    local: Floats,
    previous: Normal | None,
    effort: Effort,
) -> State:
    layout = information.layout
    covariances = [part.slots.covariance(theta[None])[0] for part in layout.components]
    priors = [
        invert(covariance) / part.item_variance[:, None, None]
        for part, covariance in zip(layout.components, covariances, strict=True)
    ]
    priors[1] = priors[1] / local[:, None, None]
    noise = layout.scales.noise
    gain = 1.0 if noise is None else float(np.exp(-2 * theta[noise]))
    normal = solve(information, gain, priors, previous, effort)
    return State(sites, information, theta, local, covariances, priors, gain, normal)


@dataclass(frozen=True)
class Outcome:
    """Where the sweeps ended."""

    state: State
    damping: float
    n_sweeps: int
    converged: bool


def propagate(layout: Layout, tolerance: float, max_sweeps: int) -> Outcome:
    """Sweep until means and scales are within ``tolerance`` sds of their limit."""
    state = _start(layout)
    damping, last_size = 1.0, np.inf
    last_move, last_step = np.zeros(layout.n_latent), np.zeros(len(state.theta))
    boost = np.ones(len(state.theta))
    for n_sweeps in range(1, max_sweeps + 1):
        step, size = last_step, 0.0
        if len(step):
            gradient, curvature = state.evidence().slopes()
            step = np.linalg.solve(curvature, gradient)
            size = np.abs(step * np.sqrt(curvature.diagonal())).max()
            # The curvature is rough, so speed up while a scale keeps its direction.
            boost *= np.select([step * last_step > 0, step * last_step < 0], [1.3, 0.5], 1)
            boost, last_step = np.clip(boost, 0.2, 6.0), step
        theta = state.theta + np.clip(boost * step, -1.0, 1.0)
        state, before = state.sweep(theta, damping), state
        move, moved = _change(before.normal, state.normal)
        size = max(size, moved / damping)
        if move @ last_move < -0.25 * (last_move @ last_move):
            damping = max(0.75 * damping, 0.1)
        rate = np.clip(size / last_size, 0.1, 0.7) if n_sweeps > 1 else 0.5
        if size * rate / (1 - rate) < tolerance:
            return Outcome(state, damping, n_sweeps, True)
        last_move, last_size = move, size
    return Outcome(state, damping, max_sweeps, False)


def _change(before: Normal, after: Normal) -> tuple[Floats, float]:
    """Return the move of each mean in sds, and the worst change of a component."""
    move, worst = np.empty(len(after.mean)), 0.0
    for component in after.layout.components:
        old, new = (
            np.einsum("nii->ni", normal.item_covariance(component)).ravel()
            for normal in (before, after)
        )
        shift = (after.mean - before.mean)[component.span] / np.sqrt(new)
        move[component.span] = shift
        if len(new):
            worst = max(worst, np.mean(shift**2 + np.log(new / old) ** 2))
    return move, float(np.sqrt(worst))


def _start(layout: Layout) -> State:
    """Find the mode by Newton steps with a line search, which cannot run away."""
    problem, size = layout.problem, layout.n_differences
    theta, local = _first_scales(layout), np.ones(problem.X.shape[1])
    no_variance = np.zeros((len(problem.y), size, size))
    latent = np.zeros(layout.n_latent)
    if len(layout.intercept.item_variance) and problem.family != "gaussian":
        counts = np.bincount(problem.y.astype(int), problem.weight, size + 1) + 0.5
        odds = counts[1:] / counts[0] if size == 1 else counts[:-1] / counts[-1]
        latent[:size] = np.log(odds)
    scores = layout.scores(latent)
    normal, height = None, None
    for _ in range(_MAX_NEWTON_STEPS):
        sites = match_moments(problem, scores, no_variance)
        information = Information(layout, sites)
        state = _solved(sites, information, theta, local, normal, _SWEEP_EFFORT)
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
