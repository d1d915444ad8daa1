"""Rows to predict, in standard units and in batches of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from bayeskit._design.encoding import Rows
from bayeskit._posterior.units import Units
from bayeskit._problem import Floats, Indices, Matrix

_LARGEST = 1e50  # standard units; keeps fourth powers finite
# A sparse column centred further out than this is nearly full, so centring it costs
# no memory, whereas correcting for its centre afterwards would cost digits.
_FAR_CENTER = 10.0


@dataclass(frozen=True)
class Batch:
    """Rows whose levels are unseen in the same terms."""

    positions: Indices  # (row,) among the rows given
    design: Matrix  # (row, 1 + predictor) ones, then predictors; less Batches.offset
    levels: tuple[Indices, ...]  # per term (row,)
    multipliers: tuple[Floats, ...]  # per term (row, effect): one, then each slope's
    unseen: tuple[int, ...]  # terms

    @property
    def known(self) -> list[int]:
        """The terms whose fitted effects count."""
        return [term for term in range(len(self.levels)) if term not in self.unseen]

    def part(self, rows: slice) -> "Batch":
        """Return some of the rows."""
        return Batch(
            self.positions[rows],
            self.design[rows],
            tuple(levels[rows] for levels in self.levels),
            tuple(multipliers[rows] for multipliers in self.multipliers),
            self.unseen,
        )


Parts: TypeAlias = Iterator[tuple[Batch, Floats]]  # each batch with its rows' results


class Batches:
    """Standardises rows a batch at a time; sparse rows stay sparse.

    If some rows are ``chosen``, a batch's positions are among those.
    """

    def __init__(self, rows: Rows, units: Units, chosen: Indices | None = None) -> None:
        self._rows, self._units = rows, units
        self._chosen = np.arange(rows.X.shape[0]) if chosen is None else chosen
        self._levels = tuple(levels[self._chosen] for levels in rows.levels)
        self.n_rows = len(self._chosen)
        self._is_sparse = sparse.issparse(rows.X)
        center = units.center / units.unit
        self._centred = (np.abs(center) > _FAR_CENTER) | (not self._is_sparse)
        self.offset = np.r_[0.0, np.where(self._centred, 0.0, center)]
        # The number of values that a row of the design stores, on average.
        self.width = 1 + rows.X.size // max(rows.X.shape[0], 1)

    def of_size(self, size: int, by_level: bool = False) -> Iterator[Batch]:
        """Yield every row once; batches with the same unseen terms are adjacent.

        ``by_level`` brings together the rows of each level of the largest term, so
        that its draws are made, or fetched from memory, once.
        """
        size = max(size, 1)
        for unseen, positions in self._patterns(self._order(by_level)):
            for start in range(0, positions.size, size):
                yield self._batch(positions[start : start + size], unseen)

    def take(self, positions: Indices) -> "Batches":
        """Return some of the rows, which are numbered anew."""
        return Batches(self._rows, self._units, self._chosen[positions])

    def times(self, values: Floats) -> Callable[[Batch], Floats]:
        """Return a function that multiplies a batch's rows into axis 0 of values."""
        flat = _flatten(values)
        correction = self.offset @ flat if self._is_sparse else None

        def multiply(batch: Batch) -> Floats:
            product = batch.design @ flat
            if correction is not None:
                product -= correction
            return product.reshape(len(product), *values.shape[1:])

        return multiply

    def squares_times(self, values: Floats) -> Callable[[Batch], Floats]:
        """Return the same as `times`, for the squares of the rows."""
        flat = _flatten(values)
        cross, constant = 2 * self.offset[:, None] * flat, self.offset**2 @ flat

        def multiply(batch: Batch) -> Floats:
            product = (batch.design * batch.design) @ flat
            if self._is_sparse:
                product += constant - batch.design @ cross
            return product.reshape(len(product), *values.shape[1:])

        return multiply

    def columns(self, batch: Batch, predictors: list[int]) -> Floats:
        """Return (row, predictor) values of a few predictors, in standard units."""
        return self._columns(batch.design, [1 + predictor for predictor in predictors])

    def _order(self, by_level: bool) -> Indices:
        if by_level and self._levels:
            return np.argsort(max(self._levels, key=np.ptp), stable=True)
        return np.arange(self.n_rows)

    def _patterns(self, order: Indices) -> list[tuple[tuple[int, ...], Indices]]:
        groups: list[tuple[tuple[int, ...], Indices]] = [((), order)]
        for term, levels in enumerate(self._levels):
            parts = []
            for unseen, positions in groups:
                new = levels[positions] < 0
                parts += [(unseen, positions[~new]), ((*unseen, term), positions[new])]
            groups = [part for part in parts if part[1].size]
        return groups

    def _batch(self, positions: Indices, unseen: tuple[int, ...]) -> Batch:
        X = self._rows.X[self._chosen[positions]]
        with np.errstate(over="ignore"):
            design = self._sparse(X) if self._is_sparse else self._dense(X)
        return Batch(
            positions,
            design,
            tuple(levels[positions] for levels in self._levels),
            tuple(self._multipliers(design, slopes) for slopes in self._units.slopes),
            unseen,
        )

    def _dense(self, X: Floats) -> Floats:
        design = np.ones((len(X), 1 + X.shape[1]))
        standard = (X - self._units.center) / self._units.unit
        np.clip(standard, -_LARGEST, _LARGEST, out=design[:, 1:])
        return design

    def _sparse(self, X: sparse.csr_array) -> sparse.csr_array:
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        if self._centred.any():
            X = X - ones @ sparse.csr_array((self._units.center * self._centred)[None])
        values = np.clip(X.data / self._units.unit[X.indices], -_LARGEST, _LARGEST)
        standard = sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
        return sparse.hstack([ones, standard], format="csr")

    def _multipliers(self, design: Matrix, slopes: tuple[int, ...]) -> Floats:
        if not slopes:
            return np.ones((design.shape[0], 1))
        return self._columns(design, [0, *(1 + slope for slope in slopes)])

    def _columns(self, design: Matrix, columns: list[int]) -> Floats:
        chosen = design[:, columns]
        dense = chosen if isinstance(chosen, np.ndarray) else chosen.toarray()
        return dense - self.offset[columns]


def _flatten(values: Floats) -> Floats:
    return np.ascontiguousarray(values).reshape(len(values), values[0].size)
