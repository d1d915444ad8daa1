"""What a normal posterior says about the scale parameters."""

from dataclasses import dataclass

import numpy as np

from bayeskit._approx.algebra import invert, multiply
from bayeskit._approx.layout import Component, Layout
from bayeskit._approx.normal import Normal
from bayeskit._problem import Floats

# A target is taken as known to this share of its spread. Without a floor, an exact fit
# would have no proper posterior for sigma.
RESOLUTION = 1e-6
_STEP = 1e-6


@dataclass(frozen=True)
class ItemEvidence:
    """The items of a component, seen as noisy measurements of their own prior.

    With S the prior covariance plus the noise's, ``precision`` is the inverse of S and
    ``pull`` is that times the measurement. Both are in units of the item's variance.
    """

    component: Component
    covariance: Floats  # (entry, entry) of the prior
    pull: Floats  # (item, entry)
    precision: Floats  # (item, entry, entry)

    @property
    def n_effective(self) -> float:
        """The number of entries that the data, not the prior, determine."""
        return float(np.vdot(self.precision.sum(axis=0), self.covariance))


@dataclass(frozen=True)
class Evidence:
    """All that the gradient of the scales' posterior depends on."""

    layout: Layout
    theta: Floats
    items: list[ItemEvidence]
    residual_squares: float  # of a Gaussian model

    @classmethod
    def of(
        cls, normal: Normal, theta: Floats, covariances: list[Floats], local: Floats
    ) -> "Evidence":
        layout, problem = normal.layout, normal.layout.problem
        items = []
        for component, covariance in zip(layout.components, covariances, strict=True):
            variance = component.item_variance * (
                local if component is layout.coef else 1.0
            )
            prior = invert(covariance)
            mean = component.items(normal.mean) / np.sqrt(variance)[:, None]
            posterior = normal.item_covariance(component) / variance[:, None, None]
            if component.index is not None and not layout.is_direct:
                pooled = normal.pooled_covariance(component, covariance)
                posterior += (pooled - posterior.sum(axis=0)) / len(mean)
            precision = prior - multiply(multiply(prior, posterior), prior)
            items.append(ItemEvidence(component, covariance, mean @ prior, precision))
        squares = 0.0
        if problem.family == "gaussian":
            residuals = problem.y - layout.scores(normal.mean)[:, 0]
            squares = float(problem.weight @ (residuals**2 + RESOLUTION**2))
        return cls(layout, theta, items, squares)

    def slopes(self) -> tuple[Floats, Floats]:
        """Return the gradient of theta's log posterior, and a rough curvature."""
        scales, theta = self.layout.scales, self.theta
        gradient, prior_curvature = scales.prior_slopes(theta)
        curvature = np.diag(prior_curvature)
        for item in self.items:
            used = item.component.slots.used
            if not used.size or not len(item.pull):
                continue
            nudged = theta + _STEP * np.eye(len(theta))[used]
            change = (item.component.slots.covariance(nudged) - item.covariance) / _STEP
            surprise = item.pull.T @ item.pull - item.precision.sum(axis=0)
            gradient[used] += 0.5 * np.einsum("hij,ij->h", change, surprise)
            # The Fisher information of independent measurements.
            flat = item.precision.reshape(len(item.pull), -1)
            pairs = (flat.T @ flat).reshape([len(surprise)] * 4)
            half = np.tensordot(change, pairs, axes=([1, 2], [1, 2]))
            curvature[np.ix_(used, used)] += 0.5 * np.einsum(
                "gij,hji->gh", half, change
            )
        if scales.noise is not None:
            free = self.layout.problem.weight.sum()
            free -= sum(item.n_effective for item in self.items)
            squares = self.residual_squares * np.exp(-2 * theta[scales.noise])
            gradient[scales.noise] += squares - free
            curvature[scales.noise, scales.noise] += max(squares + free, 0.0)
        # Where the data only bound an sd from above, the curvature at the mode is two.
        curvature[range(scales.n_sds), range(scales.n_sds)] += 1.5
        return gradient, curvature
