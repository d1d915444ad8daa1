"""Data after the fit: rows to predict, and the training data shown again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeskit._design.classes import Classes
from bayeskit._design.encoding import Encoding, Rows
from bayeskit._design.levels import match_levels
from bayeskit._design.merge import merge_rows
from bayeskit._design.table import Table
from bayeskit._design.target import read_labels, read_numbers, read_weights
from bayeskit._problem import Floats


def encode_rows(table: Table, encoding: Encoding) -> Rows:
    """Pick out the predictors and match the levels."""
    X = table.numbers(encoding.predictor_columns.tolist())
    levels = tuple(match_levels(table, term) for term in encoding.terms)
    return Rows(X.astype(np.float64, copy=False), levels)


def recognize_training_data(
    rows: Rows,
    y: Any,
    sample_weight: Any,
    encoding: Encoding,
    classes: Classes | None,
) -> tuple[NDArray[Any], Floats]:
    """Return the target and the weights as fitted, refusing any other data."""
    n_rows = rows.X.shape[0]
    frequency = read_weights(sample_weight, n_rows)
    if classes:
        y, frequency = classes.encode(*read_labels(y, n_rows), frequency)
    else:
        y = read_numbers(y, n_rows)
    if not (
        frequency.any()
        and merge_rows(rows.X, [y, *rows.levels], frequency).fingerprint
        == encoding.fingerprint
    ):
        raise ValueError(
            "X, y and sample_weight are not the training data. Pass what was passed to "
            "fit, in any row order; score held-out data with predictions instead."
        )
    if classes:
        return np.maximum(y, 0), frequency * classes.factors[y]
    return y, frequency
