"""A fit does not depend on how the same data happen to be written down."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bayeskit as bk
from tests.designs import assert_identical, design

# The largest change of a predicted probability, or of a mean in units of the noise.
# Sampled: posterior sds are at most 0.25 and 1, the ESS over 1,000, and so five
# standard errors of a difference are 0.056 and 0.22. Approximate: only the stopping
# rule and the draws of the group sd differ.
TOLERANCE = {
    ("nuts", True): 0.056,
    ("nuts", False): 0.22,
    ("approx", True): 0.01,
    ("approx", False): 0.04,
}
GROUP = 2

pytestmark = pytest.mark.filterwarnings("ignore:.*The approximation may be off")


def seeded(n_examples):
    return settings(
        max_examples=n_examples, derandomize=True, database=None, deadline=None
    )


@dataclass
class Case:
    X: np.ndarray  # a continuous predictor, a binary one, and the group
    y: np.ndarray
    n_classes: int  # 0 for regression

    def fit(self, inference, X=None, y=None, group_col=GROUP):
        kind = (
            bk.HierarchicalLogisticRegression
            if self.n_classes
            else bk.HierarchicalLinearRegression
        )
        model = kind(group_col, inference=inference, random_state=0)
        return model.fit(self.X if X is None else X, self.y if y is None else y)

    def predict(self, model, X=None):
        method = model.predict_proba if self.n_classes else model.predict
        return method(self.X if X is None else X)

    def assert_close(self, inference, found):
        tolerance = TOLERANCE[inference, self.n_classes > 0]
        assert_allclose(
            found, self.predict(self.fit(inference)), rtol=0, atol=tolerance
        )


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, n_levels = draw(st.integers(30, 90)), draw(st.integers(2, 8))
    n_classes = draw(st.sampled_from([2, 0, 3]))
    groups = rng.integers(n_levels, size=n_rows)
    X = np.column_stack([rng.normal(size=n_rows), rng.random(n_rows) < 0.4, groups])
    y = X[:, :2] @ [0.8, -0.5] + rng.normal(size=n_levels)[groups]
    y += rng.normal(size=n_rows)
    return Case(X, pd.qcut(y, n_classes, labels=False) if n_classes else y, n_classes)


def for_both_engines(*strategies):
    """Run a property on a few sampled fits and on more approximate ones."""

    def decorate(check):
        @pytest.mark.parametrize(
            ("inference", "n_examples"), [("nuts", 3), ("approx", 10)]
        )
        def test(inference, n_examples):
            @seeded(n_examples)
            @given(cases(), st.tuples(*strategies))
            def run(case, extras):
                check(inference, case, *extras)

            run()

        return test

    return decorate


@for_both_engines(st.floats(-1e6, 1e6))
def test_predictions_are_valid(inference, case, far):
    model = case.fit(inference)
    X = np.vstack([case.X, [far, 1, 0], [far, 0, 99], [0, 0, np.nan]])
    predicted = case.predict(model, X)
    assert np.isfinite(predicted).all()
    if case.n_classes:
        assert ((predicted >= 0) & (predicted <= 1)).all()
        assert_allclose(predicted.sum(axis=1), 1)
        assert np.isfinite(model.decision_function(X)).all()


@for_both_engines(st.sampled_from([pd.DataFrame, pl.DataFrame, sparse.csc_array]))
def test_row_order_and_container_change_no_draw(inference, case, container):
    expected = case.fit(inference)
    found = case.fit(inference, container(case.X[::-1].copy()), case.y[::-1])
    assert_array_equal(found.posterior_["coef"], expected.posterior_["coef"])
    assert_allclose(case.predict(found, container(case.X)), case.predict(expected))


@for_both_engines(st.permutations(range(3)), st.permutations("abcdefgh"))
def test_column_order_and_names_of_levels(inference, case, order, names):
    X = pd.DataFrame(case.X, columns=["x", "b", "g"])
    X["g"] = [names[int(level)] for level in X["g"]]
    X = X.iloc[:, order]
    case.assert_close(inference, case.predict(case.fit(inference, X, group_col="g"), X))


@for_both_engines()
def test_swapped_classes_or_negated_target(inference, case):
    found = case.predict(case.fit(inference, y=-case.y))
    case.assert_close(inference, found[:, ::-1] if case.n_classes else -found)


@for_both_engines(
    st.sampled_from([1e8, 1e-8, -1e4, 1e-3]),
    st.sampled_from([1e8, -1e8, 0, 1e-8]),
    st.integers(0, 1),
)
def test_shifted_and_rescaled_column(inference, case, scale, shift, column):
    X = case.X.copy()
    X[:, column] = (X[:, column] + shift) * scale
    case.assert_close(inference, case.predict(case.fit(inference, X), X))


@seeded(100)
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 25), st.integers(2, 5)),
        elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 1 + 2**-52, 0.1, 1e8, 1e-8]),
    ),
    st.sampled_from([np.asfortranarray, sparse.csr_array, pd.DataFrame]),
    st.integers(0, 2**32),
)
def test_shuffled_copies_are_weights(table, container, seed):
    rng = np.random.default_rng(seed)
    weight = rng.integers(4, size=len(table))
    weight[0] += 1
    copies = rng.permutation(table.repeat(weight, axis=0))
    model = bk.BayesianLinearRegression()
    weighted = design(model, table[:, 1:], table[:, 0], weight)
    assert_identical(design(model, container(copies[:, 1:]), copies[:, 0]), weighted)
    assert len(weighted.problem.y) == len(set(map(tuple, copies)))
