"""Data reaches Stan, and draws come back, without loss."""

import io
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayeskit._nuts.stan_io import STATS, DrawsReader, encode_data


def test_any_layout_and_type_is_written_as_nested_rows():
    matrix = np.arange(6).reshape(2, 3) / 7
    data = {
        "transposed": matrix.T,
        "flags": np.array([True, False]),
        "count": np.int8(3),
        "no_rows": np.zeros((0, 2)),
        "no_columns": np.zeros((2, 0)),
        "bounds": np.array([-np.inf, 1e-300, np.inf, np.nan]),
    }
    expected = {
        "transposed": matrix.T.tolist(),
        "flags": [1, 0],
        "count": 3,
        "no_rows": [],
        "no_columns": [[], []],
        "bounds": ["-Inf", 1e-300, "Inf", "NaN"],
    }
    assert repr(json.loads(encode_data(data))) == repr(expected)


@pytest.mark.parametrize(("n_raw", "n_values"), [(1, 1), (3, 0), (400, 500)])
def test_draws_are_read_without_the_raw_parameters(n_raw, n_values):
    names = [*STATS, *["raw_coef.1"] * n_raw, *["coef.1"] * n_values]
    table = np.random.default_rng(0).normal(size=(60, len(names))) ** 9
    table[-3:, -1] = np.nan, np.inf, -np.inf
    rows = [",".join(map(repr, row)) for row in table.tolist()]
    adaptation = ["# step size", "# Diagonal elements of the metric:", "# 0.5, 2e-07"]
    lines = ["# settings", ",".join(names), *adaptation, *rows, "# ", "# timings"]
    reader = DrawsReader(io.BytesIO("\n".join(lines).encode()))
    stats, values = np.empty((60, len(STATS))), np.empty((60, reader.n_values))
    reader.read_into(stats, values)
    assert_array_equal(reader.inverse_metric, [0.5, 2e-7])
    assert_array_equal(stats, table[:, : len(STATS)])
    assert_array_equal(values, table[:, len(STATS) + n_raw :])
