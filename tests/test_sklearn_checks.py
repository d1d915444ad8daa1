"""scikit-learn's own checks of an estimator, with no expected failure."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from sklearn.utils.validation import check_is_fitted, validate_data

import bayeskit as bk

# Chains this short fail their diagnostics, which is not what is being checked.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


class WithGroups(BaseEstimator):
    """Appends a group column, which the checks' data lack, as a function of the row."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y, sample_weight=None):
        X = self._grouped(X, reset=True)
        self.estimator_ = clone(self.estimator).fit(X, y, sample_weight)
        return self

    def predict(self, X):
        return self._call("predict", X)

    def _call(self, method, X):
        check_is_fitted(self)
        return getattr(self.estimator_, method)(self._grouped(X, reset=False))

    def _grouped(self, X, reset):
        X = validate_data(self, X, reset=reset, accept_sparse="csr")
        first = X[:, [0]].toarray() if sparse.issparse(X) else X[:, [0]]
        stack = sparse.hstack if sparse.issparse(X) else np.hstack
        groups = np.floor(first.astype(np.float32) * 7) % 3
        return stack([X, sparse.csr_array(groups) if sparse.issparse(X) else groups])

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class ClassifierWithGroups(ClassifierMixin, WithGroups):
    @property
    def classes_(self):
        return self.estimator_.classes_

    def predict_proba(self, X):
        return self._call("predict_proba", X)

    def predict_log_proba(self, X):
        return self._call("predict_log_proba", X)

    def decision_function(self, X):
        return self._call("decision_function", X)


class RegressorWithGroups(RegressorMixin, WithGroups):
    pass


def estimators(inference):
    options = {"inference": inference, "n_draws": 50, "n_chains": 1, "random_state": 0}
    return [
        bk.BayesianLogisticRegression(**options),
        bk.BayesianLinearRegression(**options),
        bk.HierarchicalLogisticRegression([], **options),
        bk.HierarchicalLinearRegression([], **options),
        ClassifierWithGroups(bk.HierarchicalLogisticRegression(-1, **options)),
        RegressorWithGroups(bk.HierarchicalLinearRegression(-1, **options)),
    ]


@parametrize_with_checks(estimators("nuts"))
def test_sampled(estimator, check):
    check(estimator)


@parametrize_with_checks(estimators("approx"))
def test_approximate(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", estimators("approx")[:4])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
