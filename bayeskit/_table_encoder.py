"""The step of ``scaled_pipeline`` that turns a raw table into numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from bayeskit._design.labels import factorize, look_up
from bayeskit._design.table import Table, describe_non_numbers, to_floats
from bayeskit._design.target import read_weights
from bayeskit._problem import Floats

_MAX_INDICATOR_CELLS = 10**8  # 800 MB
_DECIMAL = r"\s*[-+]?[\d., ]*\d[.,]\d+\s*"
_MANY_LABELS = 10


@dataclass(frozen=True)
class Numbers:
    """A numeric predictor, which becomes ``(value - shift) / scale``."""

    names: tuple[str, ...]
    fill: float
    shift: float
    scale: float

    def encode(self, column: pd.Series, name: str) -> Floats:
        """Return the column of standardised values."""
        values = _floats(column, name)
        filled = np.where(np.isnan(values), self.fill, values)
        return ((filled - self.shift) / self.scale)[:, None]


@dataclass(frozen=True)
class Categories:
    """A categorical predictor: an indicator per category, or one for two of them."""

    names: tuple[str, ...]
    labels: NDArray[Any]
    categories: tuple[Any, ...]  # the labels, then "missing" if fit saw a gap
    commonest: int

    def encode(self, column: pd.Series, name: str) -> Floats:
        """Return the indicators. A new category takes the side of none."""
        codes, labels = factorize(column, name, allow_fractions=True)
        missing = len(self.labels) if len(self.categories) > len(self.labels) else -1
        codes = np.append(look_up(labels, self.labels, name), missing)[codes]
        if len(self.categories) == 2:
            return np.where(codes < 0, 0.5, codes)[:, None]
        return (codes[:, None] == np.arange(len(self.categories))).astype(float)


class TableEncoder(TransformerMixin, BaseEstimator):
    """Impute and standardise numbers, encode categories, and pass groups through.

    Attributes
    ----------
    predictors_ : dict
        How each predictor is encoded, by its position in X.
    groups_ : dict
        The name of each group column, by its position in X.
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        predictors: Sequence[int] | None = None,
        group_columns: Sequence[int] = (),
        center: bool = True,
    ) -> Self:
        """Learn the encoding of the given columns; by default all are predictors."""
        table = read_table(X)
        groups = {position: table.name(position) for position in group_columns}
        taken = set(map(table.name, range(table.n_columns)))
        weight = read_weights(sample_weight, table.n_rows)
        kept = slice(None) if weight.all() else weight > 0
        encoded: dict[int, Numbers | Categories] = {}
        for position in range(table.n_columns) if predictors is None else predictors:
            column, name = table.column(position), table.name(position)
            if _is_categorical(column, name):
                rows = column.iloc[kept]
                encoded[position] = _fit_categories(rows, name, weight[kept], taken)
            else:
                own = _claim(f"{name}_scaled", taken) if position in groups else name
                values = _floats(column, name)[kept]
                encoded[position] = _fit_numbers(values, own, weight[kept], center)
        validate_data(self, table.source, skip_check_array=True)
        self.predictors_, self.groups_ = encoded, groups
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Return the encoded predictors, then the group columns."""
        check_is_fitted(self)
        table = read_table(X)
        columns = self._find_columns(table)
        parts = [
            encoder.encode(*columns[position])
            for position, encoder in self.predictors_.items()
        ]
        frame = pd.DataFrame(
            np.hstack([np.empty((table.n_rows, 0)), *parts]),
            columns=[name for e in self.predictors_.values() for name in e.names],
            copy=False,
        )
        for position, name in self.groups_.items():
            frame[name] = columns[position][0].reset_index(drop=True)
        if isinstance(X, pd.DataFrame):
            frame.index = X.index
        return frame

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the names of the columns that ``transform`` gives."""
        check_is_fitted(self)
        names = [name for e in self.predictors_.values() for name in e.names]
        return np.array([*names, *self.groups_.values()], dtype=object)

    def _find_columns(self, table: Table) -> dict[int, tuple[pd.Series, str]]:
        """Return the columns in use, by their position in fit, matching names first."""
        used = [*self.predictors_, *self.groups_]
        if not (table.has_names and hasattr(self, "feature_names_in_")):
            validate_data(self, table.source, reset=False, skip_check_array=True)
            return {i: (table.column(i), table.name(i)) for i in used}
        names = self.feature_names_in_[used]
        found = pd.Index(table.labels).get_indexer(names)
        if (found < 0).any():
            raise ValueError(
                f"X lacks the columns {names[found < 0].tolist()}, which fit used. "
                "Add them, filled with missing values if they are unknown."
            )
        return {
            i: (table.column(j), table.name(j))
            for i, j in zip(used, found.tolist(), strict=True)
        }


def read_table(X: Any) -> Table:
    """Return a view of X, which centring would make dense if it were sparse."""
    if sparse.issparse(X):
        raise ValueError(
            "scaled_pipeline takes a dense table. Give a sparse matrix to the "
            "estimator itself, whose priors need no scaling."
        )
    return Table(X)


def _is_categorical(column: pd.Series, name: str) -> bool:
    kind = describe_non_numbers(column)
    if kind and kind.endswith(" values"):
        raise ValueError(
            f"Predictor {name!r} holds {kind}. Convert it to numbers (such as days "
            "since a date) or to a categorical dtype, or leave it out."
        )
    return kind is not None


def _floats(column: pd.Series, name: str) -> Floats:
    if column.isna().all():
        return np.full(len(column), np.nan)
    if kind := describe_non_numbers(column):
        raise ValueError(
            f"Predictor {name!r} holds {kind}, but fit saw numbers. Convert it, as "
            "with pandas.to_numeric."
        )
    values = to_floats(column)
    if np.isinf(values).any():
        raise ValueError(
            f"Predictor {name!r} contains infinity, first in row "
            f"{np.isinf(values).argmax()}. Replace these values or drop their rows."
        )
    return values


def _fit_numbers(values: Floats, name: str, weight: Floats, center: bool) -> Numbers:
    if np.isnan(values).all():
        return Numbers((name,), 0.0, 0.0, 1.0)
    scaler = StandardScaler().fit(values[:, None], sample_weight=weight)
    # The last digits of a sum depend on the order of the rows; a seeded fit must not.
    mean, scale = float(f"{scaler.mean_[0]:.12g}"), float(f"{scaler.scale_[0]:.6g}")
    if np.nanmin(values) == np.nanmax(values):
        mean = float(np.nanmin(values))
    else:
        mean = round(mean / scale, 9) * scale
    return Numbers((name,), mean, mean if center else 0.0, scale)


def _fit_categories(
    column: pd.Series, name: str, weight: Floats, taken: set[str]
) -> Categories:
    codes, labels = factorize(column, name, allow_fractions=True)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        _refuse_numbers_as_text(labels, name)
    if len(labels) > _MANY_LABELS and len(labels) * len(codes) > _MAX_INDICATOR_CELLS:
        raise ValueError(
            f"Predictor {name!r} has {len(labels):,} categories, whose indicators "
            f"would take {8e-9 * len(labels) * len(codes):.1f} GB. Make it a group_col "
            "of a hierarchical estimator, or leave it out."
        )
    categories = (*labels.tolist(), *(["missing"] if codes.min() < 0 else []))
    shown = categories[1:] if len(categories) == 2 else categories
    names = tuple(_claim(f"{name}_{category}", taken) for category in shown)
    sizes = np.bincount(codes % len(categories), weight)
    return Categories(names, labels, categories, int(sizes.argmax()))


def _refuse_numbers_as_text(labels: NDArray[Any], name: str) -> None:
    """One "?" or a decimal comma makes text of a column, and each number a category."""
    if len(labels) <= _MANY_LABELS:
        return
    text = pd.Series(labels, dtype=str)
    decimals, whole = text.str.fullmatch(_DECIMAL), text.str.fullmatch(r"\s*-?\d+\s*")
    others = text[~(decimals | whole)]
    if len(others) < len(text) / 10 and (decimals.any() or len(others)):
        example = (others if len(others) else text[decimals]).iloc[0]
        raise ValueError(
            f"Predictor {name!r} looks like numbers but is text, with values such as "
            f"{example!r}. Convert it (see na_values and decimal in pandas.read_csv), "
            "or give it a categorical dtype if each value is a category."
        )


def _claim(name: str, taken: set[str]) -> str:
    """Return a name that no other column has."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
