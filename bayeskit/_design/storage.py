"""The one copy of the predictors, dense or sparse whatever form they came in."""

import numpy as np
from scipy import sparse

from bayeskit._blocks import row_blocks
from bayeskit._design.table import Numbers
from bayeskit._problem import Indices, Matrix

# Dense products are far quicker for each entry, so a matrix is kept sparse only if it
# is large and nearly empty, or so large that its memory matters more.
_LARGE_CELLS, _LARGE_DENSITY = 2**21, 0.1
_HUGE_CELLS, _HUGE_DENSITY = 2**27, 1 / 3


def copy_rows(X: Numbers, rows: Indices) -> Matrix:
    """Copy distinct rows into a new C-contiguous or CSR matrix of floats."""
    is_sparse = _is_better_sparse(X, rows)
    if isinstance(X, np.ndarray):
        if not is_sparse:
            return _copy_dense(X, rows)
        pieces = [
            sparse.csr_array(X[block].astype(np.float64, copy=False))
            for block in row_blocks(len(X), X.shape[1] // 32)
        ]
        X = sparse.vstack(pieces, format="csr")
    copy = X[rows].astype(np.float64, copy=False)
    copy.eliminate_zeros()
    return copy if is_sparse else copy.toarray(order="C")


def _is_better_sparse(X: Numbers, rows: Indices) -> bool:
    cells = len(rows) * X.shape[1]
    if cells <= _LARGE_CELLS:
        return False
    allowed = cells * (_HUGE_DENSITY if cells > _HUGE_CELLS else _LARGE_DENSITY)
    wanted = np.zeros(X.shape[0], dtype=bool)
    wanted[rows] = True
    if not isinstance(X, np.ndarray):
        return np.count_nonzero(X.data[wanted.repeat(np.diff(X.indptr))]) <= allowed
    for block in row_blocks(*X.shape):
        allowed -= np.count_nonzero((X[block] != 0)[wanted[block]])
        if allowed < 0:
            return False
    return True


def _copy_dense(X: Numbers, rows: Indices) -> Matrix:
    """Read in order and write out of order, which is quick for any layout of X."""
    copy = np.empty((len(rows) + 1, X.shape[1]))
    destination = np.full(len(X), len(rows))  # unwanted rows go to a spare last one
    destination[rows] = np.arange(len(rows))
    for block in row_blocks(*X.shape):
        copy[destination[block]] = np.add(X[block], 0.0, dtype=np.float64, order="C")
    return copy[:-1]
