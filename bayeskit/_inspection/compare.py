"""Cross-validate several models on the same folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from bayeskit._design.target import read_labels, read_numbers
from bayeskit._inspection.folds import Folds, make_folds
from bayeskit._inspection.intervals import tail_probabilities
from bayeskit._inspection.scores import (
    CLASSIFIER_METRICS,
    LOSSES,
    REGRESSOR_METRICS,
    FoldResult,
    score_fold,
)
from bayeskit._problem import Floats


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of `compare`. It prints as its ``table``.

    Attributes
    ----------
    table : DataFrame
        A row per model, best first by the first metric: the mean of each metric over
        the folds, ``fit_time`` in seconds per fold, and the first metric's difference
        from the best model, between ``lower`` and ``upper``.
    differences : DataFrame
        For every metric and model, ``diff`` from that metric's best model, ``lower``
        and ``upper``.
    scores : DataFrame
        Every metric, for each model and fold.
    predictions : dict of ndarray
        Out-of-fold predictions by model: probabilities shaped (row, class), or a
        regressor's values. A classifier without probabilities gives decision values.
        A row tested several times has its mean, and one never tested has NaN.
    y : ndarray
        The target.
    classes : ndarray or None
        The labels of the columns of ``predictions``; None for regressors.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    scores: pd.DataFrame
    predictions: dict[str, Floats]
    y: np.ndarray
    classes: np.ndarray | None

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.4f}".format)

    def _repr_html_(self) -> str:
        return self.table.to_html(float_format="{:.4f}".format)


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = None,
    *,
    prob: float = 0.95,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Comparison:
    """Cross-validate any scikit-learn estimators on the same folds.

    Parameters
    ----------
    models : mapping of str to estimator
        All classifiers or all regressors. Copies are fitted.
    X : array, sparse matrix or data frame
        What every one of the models takes.
    y : array of shape (n_rows,)
        The target.
    cv : int, splitter or iterable of splits, default=5
        A number gives that many shuffled folds, stratified for classifiers.
    groups : array of shape (n_rows,) or column name, optional
        Keeps each group within one fold, so that models are judged on new groups.
    scoring : str, list or mapping, optional
        By default ``["auc", "log_loss", "brier"]``, or ``["rmse", "r2"]`` for
        regressors. Also any name of a scikit-learn scorer, or ``{name: scorer}``,
        for which higher is better. The first metric ranks the models.
    prob : float, default=0.95
        Confidence level of the intervals.
    n_jobs : int, optional
        Fits to run at once, through joblib and whichever back end is active.
    random_state : int, RandomState or None, default=0
        Shuffles the folds when ``cv`` is a number.

    Returns
    -------
    Comparison

    Notes
    -----
    Folds share most of their training rows, so a plain paired t interval is too
    narrow. The variance of the mean difference over k folds is taken as
    ``(1 / k + n_test / n_train)`` times that of one fold (the corrected resampled
    t-test). A fold that holds one class has no AUC and is left out of that metric.
    """
    upper_tail = tail_probabilities(prob)[1]
    classify = _are_classifiers(models)
    scorers = _scorers(scoring, classify)
    (X,) = indexable(X)
    y, classes = _read_target(y, np.shape(X)[0], classify)
    folds = make_folds(cv, X, y, groups, classify, random_state)

    results = Parallel(n_jobs=n_jobs)(
        delayed(_score_named)(name, model, X, y, fold, classes, scorers)
        for name, model in models.items()
        for fold in folds
    )
    index = pd.MultiIndex.from_product(
        [list(models), range(len(folds))], names=["model", "fold"]
    )
    scores = pd.DataFrame([result.scores for result in results], index=index)
    overlap = sum(len(test) / len(train) for train, test in folds) / len(folds)
    differences = pd.concat(
        {name: _from_best(scores[name], overlap, upper_tail) for name in scorers},
        names=["metric"],
    )
    first = next(iter(scorers))
    table = (
        scores.groupby("model", sort=False)
        .mean()
        .join(differences.loc[first].rename(columns={"diff": f"{first}_diff"}))
        .sort_values(first, ascending=first in LOSSES, kind="stable")
    )
    predictions = {
        name: _out_of_fold(results[i * len(folds) :], folds, len(y))
        for i, name in enumerate(models)
    }
    return Comparison(table, differences, scores, predictions, y, classes)


def _are_classifiers(models: Mapping[str, Any]) -> bool:
    if not isinstance(models, Mapping) or not models:
        raise ValueError(
            'models must map names to estimators, such as {"flat": a, "pooled": b}.'
        )
    for name, model in models.items():
        if not hasattr(model, "fit") or not hasattr(model, "predict"):
            raise TypeError(
                f"The model {name!r} needs fit and predict methods; got {model!r}."
            )
    classifiers = [name for name, model in models.items() if is_classifier(model)]
    if 0 < len(classifiers) < len(models):
        raise ValueError(
            f"Compare classifiers or regressors, not both: only {classifiers} classify."
        )
    return bool(classifiers)


def _read_target(
    y: Any, n_rows: int, classify: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the target, and its classes if it has any."""
    if isinstance(y, str):
        raise ValueError(f"y must hold the target's values, such as table[{y!r}].")
    if not n_rows:
        raise ValueError("X has no rows.")
    if not classify:
        return read_numbers(y, n_rows), None
    codes, classes = read_labels(y, n_rows)
    return classes[codes], classes


def _score_named(name: str, *arguments: Any) -> FoldResult:
    try:
        return score_fold(*arguments)
    except Exception as error:
        error.add_note(f"Raised by the model {name!r} in compare.")
        raise


def _scorers(scoring: Any, classify: bool) -> dict[str, Any]:
    own = CLASSIFIER_METRICS if classify else REGRESSOR_METRICS
    if scoring is None:
        scoring = list(own)
    elif callable(scoring):
        scoring = {"score": scoring}
    elif isinstance(scoring, str):
        scoring = [scoring]
    if not scoring:
        raise ValueError("scoring is empty. Name at least one metric.")
    if not isinstance(scoring, Mapping):
        if unknown := set(scoring).difference(own, get_scorer_names()):
            raise ValueError(
                f"scoring has {unknown.pop()!r}, which is none of {list(own)} and not "
                "in sklearn.metrics.get_scorer_names()."
            )
        return {name: None if name in own else get_scorer(name) for name in scoring}
    if taken := [name for name in scoring if name in (*LOSSES, "fit_time")]:
        raise ValueError(
            f"{taken} name figures for which lower is better, but a scorer is the "
            "higher the better. Give it another name."
        )
    return {name: get_scorer(scorer) for name, scorer in scoring.items()}


def _from_best(scores: pd.Series, overlap: float, upper_tail: float) -> pd.DataFrame:
    """Each model's paired difference from the best, with its interval."""
    by_fold = scores.unstack("model")
    means = by_fold.mean().sort_values(ascending=scores.name in LOSSES, kind="stable")
    paired = by_fold.sub(by_fold[means.index[0]], axis=0)
    n_folds, diff = paired.count(), paired.mean()
    error = np.sqrt(paired.var() * (1 / n_folds + overlap))
    reach = stdtrit(n_folds - 1, upper_tail) * error
    table = pd.DataFrame({"diff": diff, "lower": diff - reach, "upper": diff + reach})
    return table.loc[means.index]


def _out_of_fold(results: list[FoldResult], folds: Folds, n_rows: int) -> Floats:
    total = np.zeros((n_rows, *results[0].prediction.shape[1:]))
    count = np.zeros_like(total)
    for (_, test), result in zip(folds, results, strict=False):
        np.add.at(total, test, result.prediction)
        np.add.at(count, test, 1)
    return total / np.where(count > 0, count, np.nan)
