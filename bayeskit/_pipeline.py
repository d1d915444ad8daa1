"""A pipeline from a raw table to an estimator."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from bayeskit._design.layout import Layout, lay_out
from bayeskit._estimators.base import BayesianModel
from bayeskit._estimators.parameters import Parameters
from bayeskit._table_encoder import Categories, TableEncoder, read_table

_COLUMN_PARAMETERS = ("group_col", "predictors", "varying_slopes")


def scaled_pipeline(estimator: Any) -> Pipeline:
    """Put an estimator behind a step that prepares a raw table.

    Numbers are standardised, after missing ones are replaced by the mean. Text and
    categorical columns are one-hot encoded, in one column if they have two values;
    missing is one more category. A category that ``fit`` did not see sets no indicator
    (one half, if there is only one). Group columns pass through unchanged.

    The estimator's parameters name the raw columns, and are read at each ``fit``, so
    ``model__group_col`` can be searched. A categorical column in ``predictors`` or
    ``prior_scale`` stands for all its indicators, and in ``varying_slopes`` for all but
    that of its commonest category.

    Parameters
    ----------
    estimator : estimator
        A bayeskit estimator, or any other of scikit-learn's kind.

    Returns
    -------
    sklearn.pipeline.Pipeline
        With the steps ``"prepare"`` and ``"model"``. It takes pandas and polars frames,
        whose columns are matched by name, and dense arrays.

    Examples
    --------
    >>> import bayeskit as bk
    >>> pipeline = bk.scaled_pipeline(bk.HierarchicalLogisticRegression("port"))
    >>> pipeline.get_params()["model__group_col"]
    'port'
    """
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(
            "scaled_pipeline takes an estimator, such as BayesianLogisticRegression(); "
            f"got {estimator!r}."
        )
    return ScaledPipeline([("prepare", TableEncoder()), ("model", estimator)])


class ScaledPipeline(Pipeline):
    """A pipeline whose first step learns from the model which columns are groups."""

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the steps, with parameters such as ``model__sample_weight``."""
        encoder, (name, last) = self.steps[0][1], self.steps[-1]
        if len(self.steps) == 1 or not isinstance(encoder, TableEncoder):
            return super().fit(X, y, **params)  # a slice of the pipeline
        weight = params.get(f"{name}__sample_weight", params.get("sample_weight"))
        rest = Pipeline(self.steps[1:], verbose=self.verbose)
        # The model may sit inside a wrapper, such as TransformedTargetRegressor.
        inside = (last, *last.get_params().values())
        model = next((m for m in inside if isinstance(m, BayesianModel)), None)
        if model is None:
            rest.fit(encoder.fit(X, y, weight).transform(X), y, **params)
            return self

        raw = model.get_params(deep=False)
        spec = Parameters(raw).specification(classify=is_classifier(model))
        layout = lay_out(read_table(X), spec)
        # A failed fit must leave the old model with the encoding that it was fitted to.
        fitted = TableEncoder().fit(
            X,
            y,
            weight,
            predictors=layout.predictors,
            group_columns=[c for term in layout.terms for c in term.columns],
            center=spec.fit_intercept,
        )
        _check_search(last, fitted)
        renamed = _encoded_parameters(layout, fitted)
        try:
            model.set_params(**{k: v for k, v in renamed.items() if k in raw})
            rest.fit(fitted.transform(X), y, **params)
        finally:
            model.set_params(**raw)
        self.steps[0] = (self.steps[0][0], fitted)
        return self


def _check_search(step: Any, encoder: TableEncoder) -> None:
    """Refuse an inner search whose candidates name columns that the encoder changes."""
    grids = vars(step).get("param_grid") or vars(step).get("param_distributions") or []
    groups, encoded = encoder.groups_.values(), set(encoder.get_feature_names_out())
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        for key, candidates in grid.items():
            name = key.rpartition("__")[2]
            known = groups if name == "group_col" else encoded
            if lost := [c for c in _named_columns(name, candidates) if c not in known]:
                raise ValueError(
                    f"The search tries the column {lost[0]!r} in {name}, but "
                    "scaled_pipeline has encoded and moved the columns by then. Put "
                    "the search outside: GridSearchCV(scaled_pipeline(model), "
                    f"{{'model__{name}': [...]}})."
                )


def _named_columns(parameter: str, value: Any) -> Iterator[Any]:
    """Yield the predictors and group columns in values of a parameter."""
    if isinstance(value, Mapping) and parameter in ("prior_scale", "varying_slopes"):
        value = list(value if parameter == "prior_scale" else value.values())
        yield from _named_columns("predictors", value)
    elif np.iterable(value) and not isinstance(value, str):
        for part in value:
            yield from _named_columns(parameter, part)
    elif parameter in _COLUMN_PARAMETERS and value is not None:
        yield value


def _encoded_parameters(layout: Layout, encoder: TableEncoder) -> dict[str, Any]:
    """Return the parameters that name columns, as the encoder renames them."""
    encoded = [encoder.predictors_[position] for position in layout.predictors]

    def slope_names(predictor: int) -> list[str]:
        part = encoded[predictor]
        if isinstance(part, Categories) and len(part.categories) != 2:
            # A slope for every category would repeat the level's intercept.
            return [name for i, name in enumerate(part.names) if i != part.commonest]
        return list(part.names)

    parameters: dict[str, Any] = {
        "group_col": [
            tuple(encoder.groups_[c] for c in term.columns) for term in layout.terms
        ],
        "predictors": [name for part in encoded for name in part.names],
        "varying_slopes": {
            term.name: [name for i in term.slopes for name in slope_names(i)]
            for term in layout.terms
        },
    }
    if layout.own_scales:
        parameters["prior_scale"] = {
            name: scale
            for predictor, scale in layout.own_scales.items()
            for name in encoded[predictor].names
        }
    return parameters
