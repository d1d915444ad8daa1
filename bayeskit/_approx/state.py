"""Sites and scales, with the posterior that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeskit._approx.algebra import invert, trace
from bayeskit._approx.evidence import Evidence
from bayeskit._approx.information import Information
from bayeskit._approx.layout import Layout
from bayeskit._approx.normal import Effort, Normal, solve
from bayeskit._approx.sites import Cavities, Sites, match_moments
from bayeskit._problem import DEGREES_OF_FREEDOM, Floats

SWEEP_EFFORT = Effort(n_probes=8, max_steps=8)
_SATURATING_VARIANCE = 12.0  # of a left-out row's score; the logistic's own is 3.3
_MAX_LOCAL = 1e8  # separable classes can push a heavy tail without end


@dataclass(frozen=True)
class State:
    """One point of the iteration."""

    cavities: Cavities  # where the sites were matched to the likelihood
    sites: Sites
    information: Information
    theta: Floats
    local: Floats  # (predictor,) variances that let a normal prior mimic a Student t
    covariances: list[Floats]  # of each component's prior
    priors: list[Floats]  # precisions, (item, entry, entry) per component
    gain: float  # 1 / sigma**2 in a Gaussian model, otherwise 1
    normal: Normal

    @classmethod
    def of(
        cls,
        layout: Layout,
        cavities: Cavities,
        theta: Floats,
        local: Floats,
        previous: "State | None",
        effort: Effort = SWEEP_EFFORT,
    ) -> "State":
        """Match the sites and solve, reusing what can be of a previous state."""
        if previous is not None and previous.cavities is cavities:
            sites, information = previous.sites, previous.information
        else:
            sites = match_moments(layout.problem, cavities)
            information = Information(layout, sites)
        covariances = [c.slots.covariance(theta[None])[0] for c in layout.components]
        priors = [
            invert(covariance) / part.item_variance[:, None, None]
            for part, covariance in zip(layout.components, covariances, strict=True)
        ]
        priors[1] = priors[1] / local[:, None, None]
        noise = layout.scales.noise
        gain = 1.0 if noise is None else float(np.exp(-2 * theta[noise]))
        start = None if previous is None else previous.normal
        normal = solve(information, gain, priors, start, effort)
        return cls(
            cavities,
            sites,
            information,
            theta,
            local,
            covariances,
            priors,
            gain,
            normal,
        )

    @property
    def layout(self) -> Layout:
        return self.information.layout

    def at(self, theta: Floats, effort: Effort = SWEEP_EFFORT) -> "State":
        """Solve under new scales with the same sites."""
        return State.of(self.layout, self.cavities, theta, self.local, self, effort)

    def evidence(self) -> Evidence:
        return Evidence.of(self.normal, self.theta, self.covariances, self.local)

    @cached_property
    def slopes(self) -> tuple[Floats, Floats]:
        """The gradient of theta's log posterior, and a rough curvature."""
        if not len(self.theta):
            return np.empty(0), np.empty((0, 0))
        return self.evidence().slopes()

    @property
    def is_saturated(self) -> bool:
        """Whether the rows that matter are so unsure that the link acts as a step."""
        variance = (self.cavities.spread**2).sum(axis=2).mean(axis=1)
        importance = trace(self.information.rows) + 1e-100
        return bool(np.average(variance, weights=importance) > _SATURATING_VARIANCE)

    def matched_local(self) -> Floats:
        """Return the local variances that suit this posterior of the coefficients."""
        df = DEGREES_OF_FREEDOM[self.layout.problem.prior.kind]
        if np.isinf(df):
            return self.local
        coef = self.layout.coef
        mean = coef.items(self.normal.mean)
        squares = self.normal.item_covariance(coef) + mean[:, :, None] * mean[:, None]
        size = trace(squares @ invert(self.covariances[1])) / coef.size
        return np.minimum((df + size / coef.item_variance) / (df + 1), _MAX_LOCAL)
