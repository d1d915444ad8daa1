"""Logistic regression, flat and hierarchical."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from bayeskit._estimators.base import BayesianModel, GroupParameters
from bayeskit._estimators.docstrings import document
from bayeskit._problem import Floats


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, BayesianModel):
    """The methods of both classifiers."""

    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Floats:
        """Predict each class's probability, averaged over the posterior.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Predict the logarithm of `predict_proba`, without underflow.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Log-probabilities, in the order of `classes_`.
        """
        rows = self._rows(X)
        return self.posterior_.log_proba(rows, self._n_jobs())

    def decision_function(self, X: Any) -> Floats:
        """Score rows so that they rank as in `predict_proba`.

        This is not ``X @ coef_.T + intercept_``, which ignores uncertainty and groups.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The logit of the probability of ``classes_[1]``; with three or more
            classes, the log-probabilities.
        """
        log_proba = self.predict_log_proba(X)
        if len(self.classes_) > 2:
            return log_proba
        return log_proba[:, 1] - log_proba[:, 0]


@document
@dataclass(eq=False, repr=False)
class BayesianLogisticRegression(Classifier):
    """Logistic regression with a posterior in place of a point estimate.

    Three or more classes are modelled by a softmax, with the same prior on each.

    See Also
    --------
    HierarchicalLogisticRegression : The same model with group effects.
    summary : A table of the posterior.
    scaled_pipeline : Imputing and encoding for a raw table.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from bayeskit import BayesianLogisticRegression
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BayesianLogisticRegression(random_state=0).fit(X[:, :2], y)
    >>> model.predict(X[[0, 20], :2])
    array([0, 1])
    >>> model.posterior_["coef"].shape
    (4, 1000, 2)
    """


@document
@dataclass(eq=False, repr=False)
class HierarchicalLogisticRegression(GroupParameters, Classifier):
    """Logistic regression whose intercept, and chosen slopes, vary by group.

    Each group's effect is pulled towards zero by as much as its data leave in doubt.
    The groups are columns of X, so they pass through pipelines and cross-validation.

    See Also
    --------
    BayesianLogisticRegression : The same model without groups.
    group_effects : A table of the levels' effects.
    scaled_pipeline : Imputing and encoding that leave group columns alone.

    Examples
    --------
    >>> import pandas as pd
    >>> from bayeskit import HierarchicalLogisticRegression
    >>> X = pd.DataFrame({"dose": [1, 2, 3, 4] * 15, "clinic": list("abcde") * 12})
    >>> y = [0, 0, 1, 1, 0, 1, 0, 1, 0, 0, 1, 1] * 5
    >>> model = HierarchicalLogisticRegression("clinic", random_state=0).fit(X, y)
    >>> model.predict(pd.DataFrame({"dose": [1, 4], "clinic": ["a", "new"]}))
    array([0, 1])
    >>> model.posterior_["effect(clinic)"].shape
    (4, 1000, 5)
    """
