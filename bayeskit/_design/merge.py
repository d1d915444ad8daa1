"""Merge equal rows into weights, in an order that depends only on their values.

Rows are sorted by a hash of their bits, which costs one pass and one sort however many
columns there are. Rows that share a hash are then compared exactly, and should two
differ, all are hashed again with another salt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayeskit._blocks import row_blocks
from bayeskit._design.table import Numbers
from bayeskit._problem import Floats, Indices

Bits: TypeAlias = NDArray[np.uint64]

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # odd, with well-mixed bits
_HALF = np.uint64(32)


@dataclass(frozen=True)
class Merged:
    """The distinct rows of positive weight."""

    rows: Indices  # one position in the data for each, in canonical order
    weight: Floats
    destination: Indices  # for each row of the data its merged row, or -1
    fingerprint: str


def merge_rows(X: Numbers, keys: Sequence[NDArray[Any]], weight: Floats) -> Merged:
    """Merge the rows that agree in X and in each of the further columns ``keys``."""
    extra = np.column_stack([np.empty((len(weight), 0)), *keys])
    kept = np.flatnonzero(weight)
    fractional = not np.array_equal(weight, np.floor(weight))
    if fractional:
        # A sum of fractions depends on their order, so that is made canonical too.
        kept = kept[np.argsort(weight[kept])]

    for salt in count():
        factors = _factors(X.shape[1] + len(keys), salt)
        hashes = _hash_rows(X, factors[len(keys) :])
        hashes += _hash_rows(extra, factors[: len(keys)])
        order = kept[np.argsort(hashes[kept], stable=fractional)]
        hashes = hashes[order]
        is_new = np.append(True, hashes[1:] != hashes[:-1])
        repeats = np.flatnonzero(~is_new)
        pairs = order[repeats], order[repeats - 1]
        if _rows_equal(extra, *pairs) and _rows_equal(X, *pairs):
            break

    starts = np.flatnonzero(is_new)
    totals = np.add.reduceat(weight[order], starts)
    digest = sha256(hashes[starts].data)
    digest.update(totals.data)
    destination = np.full(len(weight), -1)
    destination[order] = np.cumsum(is_new) - 1
    return Merged(order[starts], totals, destination, digest.hexdigest())


def _factors(n_columns: int, salt: int) -> Bits:
    """Return an odd, random-looking number for each column."""
    seeds = np.arange(1, n_columns + 1, dtype=np.uint64) + np.uint64(salt * n_columns)
    return _scramble(_scramble(seeds * _GOLDEN_RATIO)) | np.uint64(1)


def _scramble(bits: Bits) -> Bits:
    """Spread each word's high bits over all of it, in place. Zero stays zero."""
    bits ^= bits >> _HALF
    bits *= _GOLDEN_RATIO
    bits ^= bits >> _HALF
    return bits


def _words(values: NDArray[Any]) -> Bits:
    # Adding zero makes the copy to work on, and turns -0.0 into 0.0.
    return _scramble(np.add(values, 0.0, dtype=np.float64).view(np.uint64))


def _hash_rows(X: Numbers, factors: Bits) -> Bits:
    """Hash each row. Zeros add nothing, so dense and sparse rows hash alike."""
    if isinstance(X, np.ndarray):
        hashes = np.empty(len(X), dtype=np.uint64)
        for block in row_blocks(*X.shape):
            np.einsum("ij,j->i", _words(X[block]), factors, out=hashes[block])
        return hashes
    running = np.zeros(X.nnz + 1, dtype=np.uint64)
    for block in row_blocks(X.nnz, 1):
        running[1:][block] = _words(X.data[block]) * factors[X.indices[block]]
    return np.diff(np.cumsum(running, out=running)[X.indptr])


def _rows_equal(X: Numbers, left: Indices, right: Indices) -> bool:
    if isinstance(X, np.ndarray):
        return all(
            np.array_equal(X[left[block]], X[right[block]])
            for block in row_blocks(len(left), X.shape[1])
        )
    return not (X[left] != X[right]).nnz
