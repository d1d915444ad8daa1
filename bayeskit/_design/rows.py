"""Data after the fit: rows to predict, and the training data shown again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    classes: NDArray[Any] | None,
    class_factors: Floats | None,
) -> tuple[NDArray[Any], Floats]:
    """Return the target and the weights as fitted, refusing any other data."""
    n_rows = rows.X.shape[0]
    frequency = weight = read_weights(sample_weight, n_rows)
    if classes is None or class_factors is None:
        y = read_numbers(y, n_rows)
    else:
        codes, labels = read_labels(y, n_rows)
        numbers = {label: number for number, label in enumerate(classes.tolist())}
        y = np.array([numbers.get(label, -1) for label in labels.tolist()])[codes]
        # A label that is no class had no weight in the fit.
        frequency = np.where(y < 0, 0.0, frequency)
        y = np.maximum(y, 0)
        weight = frequency * class_factors[y]
    if not (
        frequency.any()
        and merge_rows(rows.X, [y, *rows.levels], frequency).fingerprint
        == encoding.fingerprint
    ):
        raise ValueError(
            "X, y and sample_weight are not the training data. Pass what was passed to "
            "fit, in any row order; score held-out data with predictions instead."
        )
    return y, weight
