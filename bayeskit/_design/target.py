"""The target and the weights."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from bayeskit._design.table import as_array, describe_non_numbers, to_floats
from bayeskit._problem import Floats, Indices

_MAX_WEIGHT = 2.0**53  # floats cannot count further


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Return a frequency for each row."""
    if sample_weight is None:
        return np.ones(n_rows)
    values = as_array(sample_weight)
    if values.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight has shape {values.shape}, but needs one number for each of "
            f"the {n_rows} rows of X."
        )
    weight = _finite(np.broadcast_to(values, n_rows), "sample_weight")
    if weight.min() < 0:
        raise ValueError(
            f"sample_weight has negative values, such as {weight.min()}. A weight is "
            "the number of times that a row was seen."
        )
    if weight.max() > _MAX_WEIGHT:
        raise ValueError(
            f"sample_weight has values as large as {weight.max():g}. A weight is the "
            "number of times that a row was seen: rescale them to a mean of 1."
        )
    if not weight.any():
        raise ValueError("Every sample_weight is zero, which leaves no row to fit.")
    return weight


def read_numbers(y: Any, n_rows: int) -> Floats:
    """Return a regressor's target."""
    return _finite(_vector(y, n_rows), "y")


def read_labels(y: Any, n_rows: int) -> tuple[Indices, NDArray[Any]]:
    """Return the number of each row's label, and the sorted labels."""
    codes, labels = pd.factorize(values := _vector(y, n_rows))
    if codes.min() < 0:
        raise ValueError(
            f"y contains NaN (missing labels), first in row {codes.argmin()}. Drop "
            "these rows."
        )
    if values.dtype != object:
        labels = labels.astype(values.dtype)
    elif pd.api.types.infer_dtype(labels) != "string":
        labels = _unbox(labels)
    if labels.dtype.kind == "f":
        fractions = labels[np.isinf(labels) | (labels != np.floor(labels))]
        if len(fractions):
            raise ValueError(
                f"Unknown label type: y has continuous values, such as {fractions[0]}. "
                "A classifier needs classes: use a regressor for a measurement, and "
                "give a proportion as two rows, with counts in sample_weight."
            )
    labels, ranks = np.unique(labels, return_inverse=True)
    return ranks[codes], labels


def _unbox(labels: NDArray[Any]) -> NDArray[Any]:
    """Give numbers that are held as objects a numeric dtype."""
    if not all(isinstance(label, Real | np.bool_) for label in labels):
        types = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"Unknown label type: y holds {' and '.join(types)} values. Labels must be "
            "all text, or all whole numbers or booleans."
        )
    return np.array(labels.tolist())


def _vector(y: Any, n_rows: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("The model requires y to be passed, but the target y is None.")
    values = column_or_1d(as_array(y), warn=True)
    if len(values) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(values)}."
        )
    return values


def _finite(values: NDArray[Any], name: str) -> Floats:
    column = pd.Series(values, copy=False)
    if kind := describe_non_numbers(column):
        raise ValueError(f"{name} holds {kind}, but must hold numbers.")
    numbers = to_floats(column)
    finite = np.isfinite(numbers)
    if not finite.all():
        raise ValueError(
            f"{name} contains NaN or infinity, first in row {finite.argmin()}. Drop "
            "these rows."
        )
    return numbers
