"""Score one model on one fold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import clone

from bayeskit._problem import Floats, Indices

LOSSES = ("log_loss", "brier", "rmse")


def auc(y: Indices, score: Floats) -> float:
    """Area under the ROC curve; with more classes, the mean of one against the rest."""
    present = np.unique(y)
    if len(present) < 2:
        return np.nan
    judged = [1] if score.shape[1] == 2 else present
    return float(np.mean([metrics.roc_auc_score(y == k, score[:, k]) for k in judged]))


def log_loss(y: Indices, proba: Floats) -> float:
    chance = proba[np.arange(len(y)), y]
    return float(-np.log(np.maximum(chance, np.finfo(float).eps)).mean())


def brier(y: Indices, proba: Floats) -> float:
    n_classes = proba.shape[1]
    total = ((proba - np.eye(n_classes)[y]) ** 2).sum(axis=1).mean()
    return float(total / 2 if n_classes == 2 else total)


CLASSIFIER_METRICS = {"auc": auc, "log_loss": log_loss, "brier": brier}
REGRESSOR_METRICS = {"rmse": metrics.root_mean_squared_error, "r2": metrics.r2_score}


@dataclass(frozen=True)
class FoldResult:
    scores: dict[str, float]  # with the fit time
    prediction: Floats  # (row,) or (row, class)


def take_rows(X: Any, rows: Indices) -> Any:
    if isinstance(X, list):
        return [X[i] for i in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def score_fold(
    model: Any,
    X: Any,
    y: np.ndarray,
    fold: tuple[Indices, Indices],
    classes: np.ndarray | None,
    scorers: Mapping[str, Callable[..., float] | None],
) -> FoldResult:
    """Fit a copy of the model and score it; a scorer of None is one of our metrics."""
    train, test = fold
    X_train, X_test = take_rows(X, train), take_rows(X, test)
    started = perf_counter()
    model = clone(model).fit(X_train, y[train])
    seconds = perf_counter() - started

    known: Mapping[str, Callable[..., float]]
    if classes is None:
        truth, known = y[test], REGRESSOR_METRICS
        prediction = np.ravel(model.predict(X_test))
    else:
        truth = np.searchsorted(classes, y[test])
        prediction = _class_scores(model, X_test, classes)
        known = CLASSIFIER_METRICS if hasattr(model, "predict_proba") else {"auc": auc}

    scores = {}
    for name, scorer in scorers.items():
        if scorer is not None:
            scores[name] = float(scorer(model, X_test, y[test]))
        else:
            scores[name] = known[name](truth, prediction) if name in known else np.nan
    return FoldResult(scores | {"fit_time": seconds}, prediction)


def _class_scores(model: Any, X: Any, classes: np.ndarray) -> Floats:
    """Probabilities, or else decision values, with a column for every class."""
    if hasattr(model, "predict_proba"):
        values, absent = model.predict_proba(X), 0.0
    else:
        values = model.decision_function(X)
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        absent = values.min() - 1
    scores = np.full((len(values), len(classes)), absent)
    scores[:, np.searchsorted(classes, model.classes_)] = values
    return scores
