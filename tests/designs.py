"""Run the design stage alone, and compare what it makes."""

from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from bayeskit._design.build import build_design
from bayeskit._design.rows import encode_rows
from bayeskit._design.table import Table
from bayeskit._estimators.parameters import Parameters


def design(model, X, y, sample_weight=None):
    spec = Parameters(model.get_params()).specification(is_classifier(model))
    return build_design(Table(X), y, sample_weight, spec)


def rows(fitted_design, X):
    return encode_rows(Table(X), fitted_design.encoding)


def assert_identical(left, right):
    """Assert that two nests of dataclasses and arrays agree bit for bit."""
    assert type(left) is type(right)
    if is_dataclass(left):
        for field in fields(left):
            assert_identical(getattr(left, field.name), getattr(right, field.name))
    elif isinstance(left, tuple):
        for pair in zip(left, right, strict=True):
            assert_identical(*pair)
    elif sparse.issparse(left):
        assert left.data.tobytes() == right.data.tobytes()
        np.testing.assert_array_equal(left.indices, right.indices)
        np.testing.assert_array_equal(left.indptr, right.indptr)
    elif isinstance(left, np.ndarray):
        assert (left.shape, left.dtype) == (right.shape, right.dtype)
        assert left.tobytes() == right.tobytes()
    elif isinstance(left, pd.Index):
        pd.testing.assert_index_equal(left, right)
    else:
        assert left == right
