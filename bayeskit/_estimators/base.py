"""The fit path and the state that all four estimators share."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bayeskit._design.build import build_design
from bayeskit._design.constants import zero_coefficients
from bayeskit._design.encoding import Encoding, Rows
from bayeskit._design.layout import PIPELINE_ADVICE
from bayeskit._design.rows import encode_rows, recognize_training_data
from bayeskit._design.specification import DEFAULT_SCALE, Column, TermKey
from bayeskit._design.table import Table
from bayeskit._estimators.parameters import Parameters
from bayeskit._nuts.settings import Settings
from bayeskit._posterior import make_posterior
from bayeskit._problem import Floats, Problem
from bayeskit._results import Diagnostics, Draws, Moments

# Raise this whenever the fitted state changes, and convert older states on loading.
PICKLE_FORMAT = 1

Auto = Literal["auto"]


# A dataclass writes the __init__ that scikit-learn asks for, which only stores its
# arguments, and lets the estimators inherit parameters instead of repeating them.
@dataclass(kw_only=True, eq=False, repr=False)
class BayesianModel(BaseEstimator):
    """A generalised linear model with priors."""

    prior: str = "normal"
    prior_scale: float | Mapping[Column, float] | Literal["learn"] = DEFAULT_SCALE
    expected_nonzero: float | Auto = "auto"
    autoscale: bool = True
    fit_intercept: bool = True
    intercept_prior_scale: float = 10.0
    inference: str = "nuts"
    n_draws: int = 1000
    n_chains: int = 4
    n_warmup: int | Auto = "auto"
    target_accept: float | Auto = "auto"
    n_jobs: int | Auto | None = "auto"
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    verbose: bool | Auto = "auto"

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the posterior. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Numeric predictors, and the group columns of a hierarchical model.
        y : array-like of shape (n_samples,)
            Class labels for a classifier, numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), default=None
            Frequencies: weight 3 is the row three times, and 0 removes it. Intervals
            are not calibrated after fractional weights.

        Returns
        -------
        self : object
            The fitted estimator.

        Warns
        -----
        ConvergenceWarning
            If ``diagnostics_.converged`` is false.
        UserWarning
            Of a likely mistake, such as weights that sum to 1.
        """
        parameters = Parameters(self.get_params(deep=False))
        spec = parameters.specification(classify=is_classifier(self))
        inference = parameters.choice("inference", ["nuts", "approx"])
        settings = parameters.settings()

        table = Table(X)
        columns = BaseEstimator()  # stands in for self until the fit has succeeded
        validate_data(columns, table.source, skip_check_array=True)
        design = build_design(table, y, sample_weight, spec)
        encoding = design.encoding
        for oddity in design.oddities:
            warnings.warn(oddity, UserWarning, stacklevel=2)

        result, diagnostics = _infer(design.problem, encoding, inference, settings)
        posterior = make_posterior(zero_coefficients(result, design.idle), encoding)
        coef = np.zeros((design.problem.n_outputs, table.n_columns))
        coef[:, encoding.predictor_columns] = posterior.mean_coef.T
        state = {
            **vars(columns),
            "predictor_names_": np.array(encoding.predictor_names, dtype=object),
            "posterior_": posterior,
            "diagnostics_": diagnostics,
            "_encoding": encoding,
            "_classes": design.classes,
        }
        intercept = np.array(posterior.mean_intercept)
        if design.classes:
            state.update(
                classes_=design.classes.labels, intercept_=intercept, coef_=coef
            )
        else:
            state.update(intercept_=float(intercept[0]), coef_=coef[0])
        if not diagnostics.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge, so its results may be wrong. "
                + " ".join(diagnostics.problems),
                ConvergenceWarning,
                stacklevel=2,
            )
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(state)
        return self

    @property
    def levels_(self) -> dict[str, Any]:
        """The labels of each term's levels, in the order of the draws."""
        check_is_fitted(self)
        return {term.name: term.levels for term in self._encoding.terms}

    def _n_jobs(self) -> int | None:
        return Parameters({"n_jobs": self.n_jobs}).n_jobs()

    def _rows(self, X: Any) -> Rows:
        """Check X against the training columns and encode it."""
        check_is_fitted(self)
        encoding: Encoding = self._encoding
        table = Table(X)
        try:
            validate_data(self, table.source, reset=False, skip_check_array=True)
        except ValueError as error:
            names = getattr(self, "feature_names_in_", None)
            if names is None or not table.has_names:
                raise
            lost = set(names).difference(table.labels or [])
            groups = {names[c] for term in encoding.terms for c in term.columns}
            if lost & groups:
                raise ValueError(
                    f"X lacks the group column {min(lost & groups)!r}. To predict for "
                    f"a new group, give it a new label. {PIPELINE_ADVICE}\n{error}"
                ) from None
            if lost:
                raise
            raise ValueError(f"{error}Pass X[list(model.feature_names_in_)].") from None
        return encode_rows(table, encoding)

    def _observed(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> tuple[Rows, NDArray[Any], Floats]:
        """Return the training rows, target and weights as fitted, in the given order.

        A classifier's target is the number of the class. Rows that had no weight are
        included, with weight zero.
        """
        rows = self._rows(X)
        target, weight = recognize_training_data(
            rows, y, sample_weight, self._encoding, self._classes
        )
        return rows, target, weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __reduce__(self) -> tuple[Any, ...]:
        # The format comes first, to be checked before any of the state is loaded.
        return _blank_estimator, (PICKLE_FORMAT, type(self)), self.__getstate__()


@dataclass(eq=False, repr=False)
class GroupParameters:
    """The parameters that make a model hierarchical."""

    group_col: Column | Sequence[TermKey] | None = None
    _: KW_ONLY
    predictors: Sequence[Column] | None = None
    varying_slopes: Sequence[Column] | Mapping[TermKey, Sequence[Column]] | None = None
    group_prior: str = "student_t"
    group_prior_scale: float = DEFAULT_SCALE


def _infer(
    problem: Problem, encoding: Encoding, inference: str, settings: Settings
) -> tuple[Draws | Moments, Diagnostics]:
    # A process that only loads a model and predicts never imports an engine.
    if inference == "approx":
        from bayeskit._approx.engine import approximate

        names = [term.name for term in encoding.terms]
        n_draws = settings.n_draws * settings.n_chains
        return approximate(problem, n_draws, settings.seed, names)
    from bayeskit._nuts.sampler import sample

    return sample(problem, settings)


def _blank_estimator(pickle_format: int, cls: type[BayesianModel]) -> BayesianModel:
    """Start loading a pickle. Pickles name this function, so it must not move."""
    if pickle_format > PICKLE_FORMAT:
        raise ValueError(
            f"This {cls.__name__} was saved by a newer bayeskit, in pickle format "
            f"{pickle_format}; this version reads formats up to {PICKLE_FORMAT}. "
            "Upgrade bayeskit, or fit the model again."
        )
    return cls.__new__(cls)
