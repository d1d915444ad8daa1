"""Linear regression, flat and hierarchical."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import RegressorMixin

from bayeskit._estimators.base import BayesianModel, GroupParameters
from bayeskit._estimators.docstrings import document
from bayeskit._problem import Floats


class Regressor(RegressorMixin, BayesianModel):
    """The methods of both regressors."""

    def predict(
        self, X: Any, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Predict the posterior mean of the target.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.
        return_std : bool, default=False
            Whether to return standard deviations too.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
            The expected target of each row.
        std : ndarray of shape (n_samples,)
            Only with `return_std`: the sd of a new observation, noise included.
        """
        rows = self._rows(X)
        if return_std:
            return self.posterior_.mean_and_sd(rows, self._n_jobs())
        return self.posterior_.linear_mean(rows)[:, 0]


@document
@dataclass(eq=False, repr=False)
class BayesianLinearRegression(Regressor):
    """Linear regression with normal noise and a posterior over all its parameters.

    See Also
    --------
    HierarchicalLinearRegression : The same model with group effects.
    summary : A table of the posterior.
    predict_interval : Intervals for the mean or for new observations.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bayeskit import BayesianLinearRegression
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BayesianLinearRegression(random_state=0).fit(X, y)
    >>> mean, sd = model.predict(X[:1], return_std=True)
    >>> round(model.score(X, y), 2)
    0.52
    """


@document
@dataclass(eq=False, repr=False)
class HierarchicalLinearRegression(GroupParameters, Regressor):
    """A linear mixed model: the intercept, and chosen slopes, vary by group.

    The groups are columns of X, so they pass through pipelines and cross-validation.

    See Also
    --------
    BayesianLinearRegression : The same model without groups.
    group_effects : A table of the levels' effects.
    contrast : The difference between two levels.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from bayeskit import HierarchicalLinearRegression
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"day": np.arange(200) % 10, "subject": np.arange(200) // 10})
    >>> y = rng.normal(2, 0.5, 20)[X["subject"]] * X["day"] + rng.normal(size=200)
    >>> model = HierarchicalLinearRegression(
    ...     "subject", varying_slopes=["day"], random_state=0
    ... ).fit(X, y)
    >>> model.posterior_["effect(day|subject)"].shape
    (4, 1000, 20)
    """
