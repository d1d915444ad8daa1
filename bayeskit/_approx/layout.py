"""How a model's coefficients and effects are arranged in one latent vector.

The vector runs over the columns of the design, and within each over the differences
of the classes from the last one. Its first part, the core, gets a full covariance.
The rest, which may be long, gets a small block per level or coefficient.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from bayeskit._approx.algebra import Columns, to_dense
from bayeskit._approx.factored import Factored
from bayeskit._approx.scales import Scales, Slots
from bayeskit._problem import Floats, Indices, Problem, Term

# A full covariance costs rows times columns squared per sweep.
_ALWAYS_CORE = 200
_MAX_CORE = 2500
_MAX_PREDICTOR_WORK = 2e10
_MAX_TERM_WORK = 2e8


@dataclass(frozen=True)
class Component:
    """Items with independent normal priors: the levels of a term, or coefficients."""

    span: slice  # of the latent vector
    in_core: bool
    slots: Slots
    item_variance: Floats  # (item,) multiplies the covariance that the slots give
    size: int  # entries per item
    index: Indices | None = None  # (row,) a term's levels
    values: Floats | None = None  # (row, effect) what a term's effects multiply

    def items(self, latent: Floats) -> Floats:
        """View (latent, ...) as (item, entry, ...)."""
        shape = (len(self.item_variance), self.size, *latent.shape[1:])
        return latent[self.span].reshape(shape)


@dataclass(frozen=True)
class Layout:
    """A problem's design matrix and priors, arranged for the approximation."""

    problem: Problem
    scales: Scales
    n_differences: int
    core: Columns
    rest: Columns
    intercept: Component
    coef: Component
    terms: tuple[Component, ...]

    @property
    def components(self) -> tuple[Component, ...]:
        return (self.intercept, self.coef, *self.terms)

    @property
    def in_rest(self) -> list[Component]:
        return [component for component in self.components if not component.in_core]

    @cached_property
    def squares(self) -> Columns:
        """The centred predictors, squared."""
        X, center = self.problem.X, self.problem.center
        if isinstance(X, np.ndarray):
            return Columns(X * X, center)
        values = X.data * (X.data - 2 * center[X.indices])
        matrix = sparse.csr_array((values, X.indices, X.indptr), X.shape)
        return Columns(matrix, -(center**2))

    @property
    def rest_terms(self) -> list[Component]:
        return [term for term in self.terms if not term.in_core]

    @cached_property
    def level_pairs(self) -> dict[tuple[int, int], Indices]:
        """Number each row's pair of levels, for any two of the rest's terms."""
        levels = [term.index for term in self.rest_terms if term.index is not None]
        pairs = {(t, t): index for t, index in enumerate(levels)}
        for (t, first), (s, second) in combinations(enumerate(levels), 2):
            codes = first * len(second) + second
            pairs[t, s] = np.unique(codes, return_inverse=True)[1]
        return pairs

    @cached_property
    def factored(self) -> Factored:
        """The rest, if it holds only terms, in a form that is quick to multiply."""
        widest = max(self.in_rest, key=lambda term: len(term.item_variance))
        size = self.n_differences
        apart = [t.span for t in self.in_rest if t is widest or t.size > size]
        kept = (np.r_[*apart][::size] - self.n_core) // size
        return Factored.of(sparse.csr_array(self.rest.matrix), kept, size)

    @property
    def n_core(self) -> int:
        return self.core.count * self.n_differences

    @property
    def n_latent(self) -> int:
        return self.n_core + self.rest.count * self.n_differences

    @property
    def is_direct(self) -> bool:
        """Whether the rest is block diagonal, so that no iterative solver is needed."""
        return self.coef.in_core and len(self.in_rest) <= 1

    def scores(self, latent: Floats, rows: slice | Indices | None = None) -> Floats:
        """Map (latent, ...) to linear predictors, (row, difference, ...)."""
        by_column = latent.reshape(self.core.count + self.rest.count, -1)
        scores = self.core.dot(by_column[: self.core.count], rows)
        if self.rest.count:
            scores += self.rest.dot(by_column[self.core.count :], rows)
        return scores.reshape(len(scores), self.n_differences, *latent.shape[1:])


def arrange(problem: Problem, all_core: bool = False) -> Layout:
    """Put as much of a problem in the core as is cheap."""
    n_rows, n_outputs = len(problem.y), problem.n_outputs
    n_differences = max(n_outputs - 1, 1)
    scales = Scales.of(problem)
    coef_in_core = all_core or _predictors_fit(problem, n_differences)
    term_in_core = [all_core] * len(problem.terms)
    if coef_in_core and not all_core:
        term_in_core = _terms_that_fit(problem, n_differences)

    intercept_scale = problem.prior.intercept_scale
    intercept_variance = np.square([] if intercept_scale is None else [intercept_scale])
    values = [term_values(problem, term) for term in problem.terms]
    blocks = [
        np.ones((n_rows, len(intercept_variance))),
        problem.X,
        *map(term_matrix, problem.terms, values),
    ]
    centers = [np.zeros(block.shape[1]) for block in blocks]
    centers[1] = problem.center
    in_core = [True, coef_in_core, *term_in_core]
    order = sorted(range(len(blocks)), key=lambda part: not in_core[part])
    stops = np.cumsum([blocks[part].shape[1] * n_differences for part in order])
    spans = {
        part: slice(stop - blocks[part].shape[1] * n_differences, stop)
        for part, stop in zip(order, stops.tolist(), strict=True)
    }

    def join(core: bool) -> Columns:
        parts = [part for part in order if in_core[part] == core]
        if not parts:
            return Columns(np.empty((n_rows, 0)), np.empty(0))
        center = np.concatenate([centers[part] for part in parts])
        chosen = [blocks[part] for part in parts]
        if len(chosen) == 1:
            return Columns(chosen[0], center)
        if core and isinstance(problem.X, np.ndarray):
            return Columns(np.hstack([to_dense(block) for block in chosen]), center)
        stack = [sparse.csr_array(block) for block in chosen]
        return Columns(sparse.hstack(stack, format="csr"), center)

    def fixed(part: int, slot: int | None, variance: Floats) -> Component:
        slots = Slots.shared(slot, n_outputs)
        return Component(spans[part], in_core[part], slots, variance, n_differences)

    terms = tuple(
        Component(
            spans[2 + t],
            term_in_core[t],
            scales.terms[t],
            np.ones(term.n_levels),
            len(term.sd_scale) * n_differences,
            term.index,
            values[t],
        )
        for t, term in enumerate(problem.terms)
    )
    intercept = fixed(0, None, intercept_variance)
    coef = fixed(1, scales.learned, problem.prior.coef_scale**2)
    return Layout(
        problem, scales, n_differences, join(True), join(False), intercept, coef, terms
    )


def term_values(problem: Problem, term: Term) -> Floats:
    """Return what each effect of a term multiplies, (row, effect)."""
    values = np.ones((len(problem.y), 1 + len(term.slopes)))
    if term.slopes:
        slopes = list(term.slopes)
        values[:, 1:] = to_dense(problem.X[:, slopes]) - problem.center[slopes]
    return values


def term_matrix(term: Term, values: Floats) -> sparse.csr_array:
    """Return a term's columns, by level and then effect."""
    n_rows, n_effects = values.shape
    columns = term.index[:, None] * n_effects + np.arange(n_effects)
    starts = np.arange(n_rows + 1) * n_effects
    shape = (n_rows, term.n_levels * n_effects)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape)


def _predictors_fit(problem: Problem, n_differences: int) -> bool:
    n_rows, n_predictors = problem.X.shape
    size = n_predictors * n_differences
    # A stored entry of a sparse matrix costs about as much as ten dense ones.
    entries = problem.X.size * (1 if isinstance(problem.X, np.ndarray) else 10)
    return size <= _ALWAYS_CORE or (
        size <= _MAX_CORE
        and n_predictors <= n_rows + _ALWAYS_CORE
        and entries * size * n_differences <= _MAX_PREDICTOR_WORK
    )


def _terms_that_fit(problem: Problem, n_differences: int) -> list[bool]:
    """Choose all terms but the largest, which makes the solution direct, or none."""
    widths = [term.n_levels * len(term.sd_scale) for term in problem.terms]
    size = (problem.X.shape[1] + sum(widths) - max(widths, default=0)) * n_differences
    fits = len(problem.y) * size**2 <= _MAX_TERM_WORK
    return [fits and t != np.argmax(widths) for t in range(len(widths))]
