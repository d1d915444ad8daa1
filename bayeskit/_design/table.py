"""One view of X, whether it is an array, a sparse matrix or a data frame."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from bayeskit._problem import Floats

# Finite numbers, in the user's dtype and perhaps the user's memory.
Numbers: TypeAlias = NDArray[Any] | sparse.csr_array

_NUMERIC_KINDS = "biuf"


class Table:
    """The columns of X, by position. X is never written to, and seldom copied."""

    def __init__(self, X: Any) -> None:
        self.labels: list[Any] | None = None
        if isinstance(X, pd.DataFrame):
            self._data = X
            self.labels = X.columns.tolist()
        elif nw.dependencies.is_into_dataframe(X):
            self._data = nw.from_native(X, eager_only=True)
            self.labels = self._data.columns
        elif nw.dependencies.is_polars_lazyframe(X):
            raise ValueError("X is a lazy frame. Pass X.collect().")
        else:
            self._data = _as_matrix(X)
        # What scikit-learn reads the names and the number of columns from.
        self.source = self._data if self.labels is None else X
        self.n_rows, self.n_columns = self._data.shape
        if 0 in self._data.shape:
            raise ValueError(
                f"X has shape {self._data.shape}, but needs at least one row and one "
                "column."
            )
        labels = self.labels or []
        self.has_names = bool(labels) and all(isinstance(c, str) for c in labels)
        if self.has_names and len(set(labels)) < len(labels):
            repeated = [name for name, count in Counter(labels).items() if count > 1]
            raise ValueError(f"X has several columns named {repeated}. Rename them.")

    def name(self, position: int) -> str:
        """Return a column's name, which is x0, x1, ... if X has none."""
        if self.labels and self.has_names:
            return str(self.labels[position])
        return f"x{position}"

    def column(self, position: int) -> pd.Series:
        """Return a column with its values and its kind of dtype intact."""
        data = self._data
        if isinstance(data, pd.DataFrame):
            return data.iloc[:, position]
        if isinstance(data, nw.DataFrame):
            return _to_pandas(data[:, position])
        if sparse.issparse(data):
            return pd.Series(data[:, [position]].toarray().ravel())
        values = data[:, position]
        return pd.Series(values, dtype=object if values.dtype == object else None)

    def numbers(self, positions: Sequence[int]) -> Numbers:
        """Return these columns as a matrix, refusing all but finite numbers."""
        if not len(positions):
            return np.empty((self.n_rows, 0))
        matrix = self._select(positions)
        bad = _first_not_finite(matrix)
        if bad is not None:
            row, column = bad
            name = self.name(positions[column])
            if np.isinf(matrix[row, column]):
                raise ValueError(
                    f"Predictor {name!r} contains infinity, first in row {row}. "
                    "Replace these values or drop their rows."
                )
            raise ValueError(
                f"Predictor {name!r} contains NaN (missing values), first in row "
                f"{row}. Drop these rows, or use bayeskit.scaled_pipeline(estimator), "
                "which imputes them."
            )
        return matrix

    def _select(self, positions: Sequence[int]) -> Numbers:
        data, selector = self._data, _as_slice(positions)
        if sparse.issparse(data):
            everything = isinstance(selector, slice) and len(positions) == data.shape[1]
            return data if everything else data[:, selector].sorted_indices()
        if isinstance(data, np.ndarray) and _is_plain_number(data.dtype):
            return data[:, selector]
        if isinstance(data, pd.DataFrame):
            dtypes = set(data.dtypes.to_numpy()[selector])
            if all(map(_is_plain_number, dtypes)):
                common = dtypes.pop() if len(dtypes) == 1 else np.float64
                return data.iloc[:, selector].to_numpy(dtype=common)
            if any(isinstance(dtype, pd.SparseDtype) for dtype in dtypes):
                columns = [
                    sparse.csc_array(self._floats(p)[:, None]) for p in positions
                ]
                return sparse.csr_array(sparse.hstack(columns))
        matrix = np.empty((self.n_rows, len(positions)), order="F")
        for place, position in enumerate(positions):
            matrix[:, place] = self._floats(position)
        return matrix

    def _floats(self, position: int) -> Floats:
        column = self.column(position)
        if kind := describe_non_numbers(column):
            raise ValueError(
                f"Predictor {self.name(position)!r} holds {kind}, not numbers. Use "
                "bayeskit.scaled_pipeline(estimator), which encodes text and "
                "categories, or convert the column, or make it a group_col of a "
                "hierarchical estimator."
            )
        try:
            return to_floats(column)
        except (TypeError, ValueError) as error:
            # scikit-learn expects NumPy's own type of error, and its words.
            raise type(error)(
                f"Predictor {self.name(position)!r} needs one number in each row "
                f"({error}). Convert the column, or leave it out."
            ) from None


def as_array(values: Any) -> NDArray[Any]:
    """Convert to an array without turning the numbers among text into text."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data)
    array = np.asarray(values)
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def describe_non_numbers(column: pd.Series) -> str | None:
    """Say what a column holds, if that is something other than real numbers."""
    if column.dtype.kind in _NUMERIC_KINDS:
        return None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "categories"
    inferred = pd.api.types.infer_dtype(column)
    if inferred.startswith(("date", "time", "period", "interval", "complex")):
        return f"{inferred} values"
    if inferred in ("string", "bytes") or inferred.startswith("mixed"):
        text = next((v for v in column if isinstance(v, str | bytes)), None)
        if text is not None:
            return f"text, such as {text!r}"
    return None


def to_floats(column: pd.Series) -> Floats:
    """Convert numbers of any dtype, with NaN for every kind of missing value."""
    if column.dtype == object:
        return np.where(column.isna(), np.nan, column.to_numpy()).astype(np.float64)
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _as_matrix(X: Any) -> Numbers:
    X = check_array(
        X if sparse.issparse(X) else as_array(X),
        accept_sparse=True,
        dtype=None,
        ensure_all_finite=False,
        input_name="X",
    )
    if not sparse.issparse(X):
        return X
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _to_pandas(series: nw.Series[Any]) -> pd.Series:
    """Convert a column without PyArrow, which narwhals' own conversion needs."""
    too_long = series.dtype in (nw.Int128, nw.UInt128)
    if too_long or (series.dtype.is_integer() and series.null_count()):
        # NumPy has no such integers, and floats would round long ids.
        return pd.Series(series.to_list(), dtype=object)
    categorical = series.dtype in (nw.Categorical, nw.Enum)
    return pd.Series(series.to_numpy(), dtype="category" if categorical else None)


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in _NUMERIC_KINDS


def _as_slice(positions: Sequence[int]) -> slice | list[int]:
    """Prefer a slice, which selects columns without copying them."""
    run = range(positions[0], positions[0] + len(positions))
    return slice(run.start, run.stop) if list(run) == [*positions] else [*positions]


def _first_not_finite(matrix: Numbers) -> tuple[int, int] | None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind != "f" or np.isfinite(values.sum()):
            return None
    bad = ~np.isfinite(values)
    if not bad.any():  # only the sum overflowed
        return None
    first = int(bad.argmax())
    if isinstance(matrix, np.ndarray):
        return divmod(first, matrix.shape[1])
    row = np.searchsorted(matrix.indptr, first, side="right") - 1
    return int(row), int(matrix.indices[first])
