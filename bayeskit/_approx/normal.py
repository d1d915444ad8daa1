"""The normal posterior that given sites and priors imply."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayeskit._approx.algebra import clip_eigenvalues, multiply, outer_square, trace
from bayeskit._approx.information import Information
from bayeskit._approx.layout import Component, Layout
from bayeskit._approx.rest import RestSystem
from bayeskit._problem import Floats

_TOLERANCE = 1e-3  # squared error, in posterior sds
_PROBE_TOLERANCE = 1.0  # over all entries of a random draw


@dataclass(frozen=True)
class Effort:
    """How hard the iterative solver works."""

    n_probes: int
    max_steps: int


@dataclass(frozen=True)
class Normal:
    """``mean + loading @ shared``, plus each item's own noise outside the core.

    The first loadings carry the core's covariance exactly. Where several parts of the
    rest compete for the same rows, further loadings estimate from random probes the
    variance that this adds.
    """

    layout: Layout
    mean: Floats  # (latent,)
    loading: Floats  # (latent, shared)
    rest: RestSystem
    solution: Floats  # of the rest's systems, where the next solve may start
    probes: Floats  # the random right-hand sides of the last columns of that
    prior_probes: Floats  # their part that the priors gave

    def own(self, component: Component) -> Floats | None:
        pairs = zip(self.layout.in_rest, self.rest.own, strict=True)
        return next((own for part, own in pairs if part is component), None)

    def item_covariance(self, component: Component) -> Floats:
        shared, own = outer_square(component.items(self.loading)), self.own(component)
        return shared if own is None else shared + own

    def variances(self, component: Component) -> Floats:
        """Return the variance of each item's entries."""
        return np.einsum("nii->ni", self.item_covariance(component))

    def pooled_covariance(self, term: Component, prior: Floats) -> Floats:
        """Sum the covariances of a term's levels, given their prior covariance."""
        total: Floats = self.item_covariance(term).sum(axis=0)
        n_core, n_probes = self.layout.n_core, self.probes.shape[1]
        if term.in_core or not n_probes:
            return total
        # A probe is also a simulated data set, and the spread of the effects estimated
        # from it is what the data take off the prior. Where they take little, as from
        # a term that others can stand in for, that is the less noisy measure.
        span = slice(term.span.start - n_core, term.span.stop - n_core)
        shape = (-1, term.size, n_probes)
        truth = multiply(prior, self.prior_probes[span].reshape(shape))
        estimate = truth - self.solution[span, -n_probes:].reshape(shape)
        taken = outer_square(estimate).sum(axis=0) / n_probes
        added = outer_square(term.items(self.loading)[..., n_core:]).sum(axis=0)
        of_core = outer_square(term.items(self.loading)[..., :n_core]).sum(axis=0)
        other = len(truth) * prior - taken + of_core
        share = trace(added) ** 2 / (trace(added) ** 2 + trace(taken) ** 2 + 1e-300)
        return total + share * (other - total)

    def covariance_with(self, functionals: Floats, max_steps: int) -> Floats:
        """Multiply (latent, column) by the posterior covariance."""
        n_core = self.layout.n_core
        exact = self.loading[:, :n_core]
        product = exact @ (exact.T @ functionals)
        tail = functionals[n_core:]
        used = np.flatnonzero(tail.any(axis=0))
        if used.size:
            target = tail[:, used]
            size = (target * self.rest.by_blocks(self.rest.own, target)).sum(axis=0)
            solved = self.rest.solve(target, None, _TOLERANCE * size, max_steps)[0]
            product[n_core:, used] += solved
        return product


def solve(
    information: Information,
    gain: float,
    priors: list[Floats],
    previous: Normal | None,
    effort: Effort,
) -> Normal:
    """Combine ``gain`` times the information with each component's prior precisions."""
    layout = information.layout
    n_core = layout.n_core
    core, cross = gain * information.core, gain * information.cross
    pull = gain * information.pull
    rest_priors = []
    for component, prior in zip(layout.components, priors, strict=True):
        if component.in_core:
            add_blocks(core, component, prior)
        else:
            rest_priors.append(prior)
    rest = RestSystem(information, gain, rest_priors)

    # Solving for the change from the last fit keeps the solver's errors second order.
    origin = np.zeros(n_core) if previous is None else previous.mean[:n_core]
    columns = [(pull[n_core:] - cross @ origin)[:, None], cross]
    n_probes = 0 if layout.is_direct else effort.n_probes
    probes = prior_probes = np.empty((len(cross), 0))
    if n_probes:
        probes, prior_probes = rest.noise(n_probes)
        columns.append(probes)
    target = np.hstack(columns)
    tolerance = np.repeat([_TOLERANCE, _PROBE_TOLERANCE], [1 + n_core, n_probes])
    start = None
    if previous is not None and not layout.is_direct:
        start = np.zeros(target.shape)
        start[:, : previous.solution.shape[1]] = previous.solution[:, : len(tolerance)]
    solution, residual = rest.solve(target, start, tolerance, effort.max_steps)

    # Eliminate the rest. Rounding must not make the difference indefinite.
    response = solution[:, 1 : 1 + n_core]
    explained = cross.T @ solution[:, : 1 + n_core]
    if residual is not None:
        explained += response.T @ residual[:, : 1 + n_core]
    marginal = core - explained[:, 1:]
    marginal.flat[:: n_core + 1] += 1e-13 * core.diagonal()
    try:
        core_root = covariance_root(marginal)
    except np.linalg.LinAlgError:  # the solver's error exceeds what the prior adds
        scale = np.sqrt(np.outer(core.diagonal(), core.diagonal()))
        core_root = covariance_root(scale * clip_eigenvalues(marginal / scale, 1e-12))
    step = core_root @ (core_root.T @ (pull[:n_core] - core @ origin - explained[:, 0]))
    solution[:, 0] -= response @ step

    loading = np.zeros((layout.n_latent, n_core + n_probes))
    loading[:n_core, :n_core] = core_root
    loading[n_core:, :n_core] = response @ -core_root
    if n_probes:
        # What is left of a draw without its items' own noise has far less variance.
        shared = solution[:, -n_probes:] - rest.by_blocks(rest.own, probes)
        loading[n_core:, n_core:] = shared / np.sqrt(n_probes)
    mean = np.concatenate([origin + step, solution[:, 0]])
    return Normal(layout, mean, loading, rest, solution, probes, prior_probes)


def add_blocks(matrix: Floats, component: Component, blocks: Floats) -> None:
    """Add a block per item to the diagonal of a matrix over the latent vector."""
    positions = np.r_[component.span].reshape(-1, component.size).astype(np.intp)
    matrix[positions[:, :, None], positions[:, None, :]] += blocks


def covariance_root(precision: Floats) -> Floats:
    """Return a triangular R with ``R @ R.T`` the inverse of a precision matrix."""
    if not precision.size:
        return precision
    inverse: Floats = lapack.dtrtri(np.linalg.cholesky(precision).T)[0]
    return inverse
