"""The variance that several terms give a row's scores.

Nested levels share rows, so they are correlated, and adding their variances would
overstate that of their sum. A row's own levels are therefore solved together, with all
others fixed. Random probes estimate the little that the others then add.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bayeskit._approx.algebra import outer_square
from bayeskit._approx.normal import Normal
from bayeskit._blocks import product_blocks
from bayeskit._problem import Floats, Indices


def joint_variance(normal: Normal) -> tuple[Floats, Floats]:
    """Return both parts, each as (row, difference, difference)."""
    layout = normal.layout
    n_rows, size = len(layout.problem.y), layout.n_differences
    entries = _entries(normal)
    shared = _shared_precisions(normal, entries)
    n_entries, n_probes = len(entries), normal.probes.shape[1]
    draws = np.ascontiguousarray(normal.solution[:, -n_probes:])
    fixed, added = np.empty((2, n_rows, size, size))
    for block in product_blocks(n_rows, 4 * n_entries * size):
        # The upper triangle of the entries' precision, then their map to the scores.
        matrix = np.zeros((n_entries, n_entries + size, len(fixed[block])))
        for (i, j), (index, total) in shared.items():
            matrix[i, j] = total[index[block]]
        for i, entry in enumerate(entries):
            matrix[i, n_entries + entry.difference] = entry.values[block]
        to_scores = matrix[:, n_entries:].copy()
        gains = _solve_in_place(matrix)
        fixed[block] = np.einsum("iqn,irn->nqr", to_scores, gains)
        unexplained = np.zeros((len(fixed[block]), size, n_probes))
        for entry, gain in zip(entries, gains, strict=True):
            at = entry.positions[block]
            drawn = draws.take(at, axis=0)
            if entry.is_slope:
                drawn *= entry.values[block, None]
            unexplained[:, entry.difference] += drawn
            unexplained -= gain.T[..., None] * normal.probes.take(at, axis=0)[:, None]
        added[block] = outer_square(unexplained) / n_probes
    return fixed, added


@dataclass(frozen=True)
class _Entry:
    """One of the numbers that each level of a term has."""

    term: int
    number: int
    difference: int
    positions: Indices  # (row,) in the rest
    values: Floats  # (row,) what it multiplies

    @property
    def is_slope(self) -> bool:
        return self.number != self.difference


def _entries(normal: Normal) -> list[_Entry]:
    layout, entries = normal.layout, []
    for t, term in enumerate(layout.rest_terms):
        assert term.index is not None
        assert term.values is not None
        first = term.span.start - layout.n_core + term.index * term.size
        for k in range(term.size):
            effect, difference = divmod(k, layout.n_differences)
            entries.append(_Entry(t, k, difference, first + k, term.values[:, effect]))
    return entries


def _shared_precisions(
    normal: Normal, entries: list[_Entry]
) -> dict[tuple[int, int], tuple[Indices, Floats]]:
    """Sum over the rows with both levels of two entries; return who gets which sum."""
    layout, rows = normal.layout, normal.rest.information.rows
    priors = normal.rest.priors[-len(layout.rest_terms) :]
    shared = {}
    for (i, one), (j, other) in combinations_with_replacement(enumerate(entries), 2):
        weight = rows[:, one.difference, other.difference]
        if one.is_slope or other.is_slope:
            weight = weight * one.values * other.values
        index = layout.level_pairs[one.term, other.term]
        # The margin keeps two terms with the same levels from being singular.
        total = np.bincount(index, weight).astype(float) * (1 + 1e-12 * (i == j))
        if one.term == other.term:
            total = total + priors[one.term][:, one.number, other.number]
        shared[i, j] = index, total
    return shared


def _solve_in_place(matrix: Floats) -> Floats:
    """Solve many small symmetric systems, which lie along the last axis."""
    # Several times faster than LAPACK, which takes them one by one.
    size = len(matrix)
    for i in range(size):
        scaled = matrix[i, i + 1 :] / matrix[i, i]
        for j in range(i + 1, size):
            matrix[j, j:] -= scaled[j - i - 1] * matrix[i, j:]
        matrix[i, i + 1 :] = scaled
    solution = matrix[:, size:]
    for i in reversed(range(1, size)):
        solution[:i] -= matrix[:i, i, None] * solution[i]
    return solution
