"""Crossed terms as the product of two matrices that have far fewer entries.

Beside the term with the most levels, the others usually take few combinations of
levels. A row then needs only its combination, which a small matrix maps to effects.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayeskit._problem import Floats, Indices


@dataclass(frozen=True)
class Factored:
    """``rows @ expand`` maps the effects to the scores, with a line per difference."""

    rows: sparse.csr_array
    expand: sparse.csr_array

    @classmethod
    def of(cls, design: sparse.csr_array, kept: Indices, size: int) -> "Factored":
        """Merge rows that are equal outside the kept columns of the design."""
        others = np.setdiff1d(np.arange(design.shape[1]), kept)
        identity = sparse.eye_array(design.shape[1], format="csr")
        part = design[:, others]
        # Two rows of ones get the same sum of random integers only if they are equal.
        keys = np.random.default_rng(0).integers(2**62, size=len(others))
        sums = part.astype(np.int64) @ keys
        _, first, combination = np.unique(sums, return_index=True, return_inverse=True)
        choice = sparse.eye_array(len(first), format="csr")[combination]
        rows = sparse.hstack([design[:, kept], choice])
        expand = sparse.vstack([identity[kept], part[first] @ identity[others]])
        classes = sparse.eye_array(size)
        return cls(*(sparse.kron(m, classes, format="csr") for m in (rows, expand)))

    def weighted(self, precision: Floats) -> Callable[[Floats], Floats]:
        """Return multiplication by the precision that rows with these ones give."""
        positions = np.arange(len(precision) + 1)
        blocks = sparse.bsr_array((precision, positions[:-1], positions)).tocsr()
        middle = (self.rows.T @ (blocks @ self.rows)).tocsr()
        expand, collect = self.expand, self.expand.T
        return lambda values: collect @ (middle @ (expand @ values))
