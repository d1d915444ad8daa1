"""Wide data under a normal prior: only directions that the rows span are learned."""

from dataclasses import dataclass, replace

import numpy as np

from bayeskit._approx.algebra import to_dense
from bayeskit._problem import Floats, Indices, Problem

_MAX_ROWS = 2000
_MAX_DENSE = 2e7  # entries of a sparse matrix that may be made dense


@dataclass(frozen=True)
class RowSpace:
    """A smaller problem with the same posterior, and the way back from it."""

    problem: Problem
    kept: Indices  # predictors with varying slopes, which come first and unchanged
    basis: Floats  # (predictor, rank) orthonormal, zero in the kept rows
    free_scale: Floats  # (predictor,) prior scales, zero for the kept

    def expand(self, coef: Floats) -> Floats:
        """Map (column of the smaller problem, ...) to (predictor, ...)."""
        to_predictors = self.free_scale[:, None] * self.basis
        expanded = np.tensordot(to_predictors, coef[len(self.kept) :], axes=1)
        expanded[self.kept] = coef[: len(self.kept)]
        return expanded


def find_row_space(problem: Problem) -> RowSpace | None:
    """Return the row space if working in it is exact and saves time."""
    n_rows, n_predictors = problem.X.shape
    kept = sorted({slope for term in problem.terms for slope in term.slopes})
    if (
        problem.prior.kind != "normal"
        or n_rows > min(n_predictors - len(kept) - 1, _MAX_ROWS)
        or n_rows * n_predictors > max(problem.X.size, _MAX_DENSE)
    ):
        return None
    X = to_dense(problem.X) - problem.center
    scale = problem.prior.coef_scale
    free = np.setdiff1d(np.arange(n_predictors), kept)
    # Unlike eigenvectors, a QR factor moves little when rounding errors differ.
    directions, triangle = np.linalg.qr((X[:, free] * scale[free]).T)
    spanned = np.abs(triangle).max(axis=1) >= 1e-12 * np.abs(triangle).max()
    basis = np.zeros((n_predictors, spanned.sum()))
    basis[free] = directions[:, spanned]
    free_scale = np.zeros(n_predictors)
    free_scale[free] = scale[free]
    smaller = replace(
        problem,
        X=np.hstack([X[:, kept], triangle[spanned].T]),
        center=np.zeros(len(kept) + basis.shape[1]),
        terms=tuple(
            replace(term, slopes=tuple(map(kept.index, term.slopes)))
            for term in problem.terms
        ),
        prior=replace(
            problem.prior, coef_scale=np.r_[scale[kept], np.ones(basis.shape[1])]
        ),
    )
    return RowSpace(smaller, np.array(kept, np.intp), basis, free_scale)
