"""The folds on which models are compared."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from bayeskit._design.table import as_array
from bayeskit._problem import Indices

Folds = list[tuple[Indices, Indices]]

_SPLITTERS = {  # by whether they are stratified, and whether groups stay whole
    (False, False): model_selection.KFold,
    (True, False): model_selection.StratifiedKFold,
    (False, True): model_selection.GroupKFold,
    (True, True): model_selection.StratifiedGroupKFold,
}


def make_folds(
    cv: Any, X: Any, y: np.ndarray, groups: Any, classify: bool, random_state: Any
) -> Folds:
    """Return the training and test rows of each fold."""
    if groups is not None:
        groups = _group_numbers(groups, X, len(y))
    if cv is None or isinstance(cv, Integral):
        cv = 5 if cv is None else cv
        if groups is not None and groups.max() + 1 < cv:
            raise ValueError(
                f"{groups.max() + 1} groups cannot fill {cv} folds. Lower cv."
            )
        splitter = _SPLITTERS[classify, groups is not None]
        cv = splitter(cv, shuffle=True, random_state=random_state)
    rows = np.arange(len(y))
    splits = model_selection.check_cv(cv).split(X, y, groups)
    folds = [(rows[train], rows[test]) for train, test in splits]
    if not folds:
        raise ValueError(
            "cv gave no folds. If it is a generator, it may have been used up: pass "
            "the splitter itself, or a list."
        )
    return folds


def _group_numbers(groups: Any, X: Any, n_rows: int) -> Indices:
    if isinstance(groups, str):
        if groups not in getattr(X, "columns", ()):
            raise ValueError(f"groups={groups!r} is not a column of X.")
        groups = X[groups]
    labels = as_array(groups)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            "groups must be the name of one column of X, or a label for each of its "
            f"{n_rows:,} rows; got the shape {labels.shape}."
        )
    return pd.factorize(labels.ravel(), use_na_sentinel=False)[0]
