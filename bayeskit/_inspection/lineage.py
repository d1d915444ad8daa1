"""Follow columns through fitted transformers, to learn what each one means."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.pipeline import FeatureUnion, Pipeline

from bayeskit._table_encoder import Categories, TableEncoder


@dataclass(frozen=True, eq=False)
class Categorical:
    """A column whose categories were encoded as numbers."""

    name: str
    categories: tuple[Any, ...]


@dataclass(frozen=True)
class Column:
    """A column whose value v stands for ``shift + scale * v`` of ``name``."""

    name: str
    scale: float = 1.0
    shift: float = 0.0
    source: Categorical | None = None  # what an indicator encodes
    category: int = 0  # its position in source.categories
    derived: bool = False  # made by a step that cannot be undone
    numbered: Categorical | None = None  # what the values 0, 1, ... stand for

    def rescaled(self, scale: float, shift: float = 0.0) -> "Column":
        """Return the column after ``(v - shift) / scale``."""
        return replace(
            self, scale=self.scale * scale, shift=self.shift + self.scale * shift
        )

    def raw_label(self, value: Any) -> Any:
        """Return the label in the raw data of a level with this value."""
        if pd.isna(value):
            return value
        if (self.scale, self.shift) != (1, 0):
            value = float(f"{self.shift + self.scale * value:.12g}")
        if self.numbered is None:
            return value
        labels = self.numbered.categories
        return labels[round(value)] if 0 <= value < len(labels) else np.nan


def is_from(step: Any, module: str, name: str) -> bool:
    """Like isinstance, without the slow import of a module that nothing has used."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(step, getattr(loaded, name))


def input_names(step: Any) -> list[str]:
    """Return the names of the columns that a fitted step saw, or x0, x1, ..."""
    if hasattr(step, "feature_names_in_"):
        return list(step.feature_names_in_)
    return [f"x{i}" for i in range(getattr(step, "n_features_in_", 0))]


def follow_chain(
    steps: Sequence[Any], columns: list[Column], outputs: Sequence[str]
) -> list[Column]:
    """Return the columns after several steps, which the next saw as ``outputs``."""
    steps = [step for step in steps if hasattr(step, "transform")]
    for i, step in enumerate(steps):
        seen = next(filter(None, map(input_names, steps[i + 1 :])), outputs)
        columns = _follow(step, columns, seen)
    return columns


def _follow(step: Any, columns: list[Column], outputs: Sequence[str]) -> list[Column]:
    if isinstance(step, Pipeline):
        return follow_chain([inner for _, inner in step.steps], columns, outputs)
    if isinstance(step, TableEncoder):
        return _follow_table(step, columns)
    if is_from(step, "sklearn.compose", "ColumnTransformer"):
        return _follow_branches(step, columns, outputs)
    if isinstance(step, FeatureUnion):
        return _follow_union(step, columns, outputs)
    if isinstance(step, preprocessing.FunctionTransformer) and step.func is None:
        return columns
    if (affine := _affine(step)) is not None:
        scale, shift = (np.broadcast_to(part, len(columns)) for part in affine)
        return list(map(Column.rescaled, columns, scale, shift))
    if isinstance(step, preprocessing.OneHotEncoder):
        return _follow_encoder(step, columns)
    if isinstance(step, preprocessing.OrdinalEncoder):
        return _follow_numbering(step, columns)
    if is_from(step, "sklearn.feature_selection", "SelectorMixin"):
        return [columns[i] for i in step.get_support(indices=True)]
    if _is_imputer(step):
        return _follow_imputer(step, columns)
    return _derived(step, columns, outputs)


def _affine(step: Any) -> tuple[Any, Any] | None:
    """Scale and shift of a scaler that computes ``(v - shift) / scale``."""
    # Exact types: a subclass may transform in any way.
    kind = type(step)
    if kind is preprocessing.StandardScaler:
        return (
            step.scale_ if step.with_std else 1.0,
            step.mean_ if step.with_mean else 0.0,
        )
    if kind is preprocessing.RobustScaler:
        return (
            step.scale_ if step.with_scaling else 1.0,
            step.center_ if step.with_centering else 0.0,
        )
    if kind is preprocessing.MinMaxScaler:
        return 1 / step.scale_, -step.min_ / step.scale_
    if kind is preprocessing.MaxAbsScaler:
        return step.scale_, 0.0
    return None


def _follow_branches(
    step: Any, columns: list[Column], outputs: Sequence[str]
) -> list[Column]:
    positions = pd.Series(range(len(columns)), index=input_names(step))
    result: list[Column] = []
    for name, branch, key in step.transformers_:
        place = step.output_indices_[name]
        if place.start == place.stop:
            continue
        labels = (key.start, key.stop) if isinstance(key, slice) else np.ravel(key)
        by_name = any(isinstance(label, str) for label in labels)
        key = key if isinstance(key, slice) else list(labels)
        chosen = [
            columns[i] for i in (positions.loc if by_name else positions.iloc)[key]
        ]
        made = outputs[place] or [f"x{i}" for i in range(place.start, place.stop)]
        weight = (step.transformer_weights or {}).get(name, 1.0)
        followed = follow_chain([branch], chosen, made)
        result += [column.rescaled(1 / weight) for column in followed]
    return result


def _follow_union(
    step: FeatureUnion, columns: list[Column], outputs: Sequence[str]
) -> list[Column]:
    def follow(name: str, branch: Any, made: Sequence[str]) -> list[Column]:
        weight = (step.transformer_weights or {}).get(name, 1.0)
        return [c.rescaled(1 / weight) for c in follow_chain([branch], columns, made)]

    branches = [pair for pair in step.transformer_list if pair[1] != "drop"]
    parts = [follow(name, branch, ()) for name, branch in branches]
    # One branch that does not name its outputs must have made all the others.
    if parts.count([]) == 1:
        silent = parts.index([])
        start, width = (
            sum(map(len, parts[:silent])),
            len(outputs) - sum(map(len, parts)),
        )
        name, branch = branches[silent]
        parts[silent] = follow(name, branch, outputs[start : start + width])
    joined = [column for part in parts for column in part]
    if len(joined) == len(outputs):
        return joined
    return [Column(f"FeatureUnion({name})", derived=True) for name in outputs]


def _indicators(source: Categorical, dropped: int | None) -> list[Column]:
    """Return a column for each category but the dropped one."""
    return [
        Column(f"{source.name}_{category}", source=source, category=i)
        for i, category in enumerate(source.categories)
        if i != dropped
    ]


def _follow_table(step: TableEncoder, columns: list[Column]) -> list[Column]:
    result = []
    for position, part in step.predictors_.items():
        column = columns[position]
        if isinstance(part, Categories):
            dropped = 0 if len(part.categories) == 2 else None
            result += _indicators(Categorical(column.name, part.categories), dropped)
        else:
            result.append(column.rescaled(part.scale, part.shift))
    return result + [columns[position] for position in step.groups_]


def _follow_encoder(
    step: preprocessing.OneHotEncoder, columns: list[Column]
) -> list[Column]:
    rare = getattr(step, "infrequent_categories_", [None] * len(columns))
    result = []
    for i, column in enumerate(columns):
        values = step.categories_[i]
        lumped = pd.Index(values).isin([] if rare[i] is None else rare[i])
        categories = list(map(column.raw_label, values[~lumped].tolist()))
        if lumped.any():
            categories.append("infrequent")
        drop = None if step.drop_idx_ is None else step.drop_idx_[i]
        if drop is not None:
            drop = len(categories) - 1 if lumped[drop] else (~lumped[:drop]).sum()
        name = (column.numbered or column).name
        result += _indicators(Categorical(name, tuple(categories)), drop)
    return result


def _follow_numbering(
    step: preprocessing.OrdinalEncoder, columns: list[Column]
) -> list[Column]:
    rare = getattr(step, "infrequent_categories_", [None] * len(columns))
    result = _derived(step, columns, ())
    for i, column in enumerate(columns):
        untouched = column == Column(column.name)
        if untouched and rare[i] is None:
            values = step.categories_[i]
            source = Categorical(column.name, tuple(values[~pd.isna(values)].tolist()))
            result[i] = replace(result[i], numbered=source)
    return result


def _is_imputer(step: Any) -> bool:
    # By module, because IterativeImputer cannot be imported without opting in.
    return type(step).__module__.startswith("sklearn.impute")


def _follow_imputer(step: Any, columns: list[Column]) -> list[Column]:
    names = input_names(step)
    known = dict(zip(names, columns, strict=True))
    for name, column in zip(names, columns, strict=True):
        flag = Column(f"missingindicator_{column.name}", derived=True)
        known.setdefault(f"missingindicator_{name}", flag)
    return [known[name] for name in step.get_feature_names_out(names)]


def _derived(step: Any, columns: list[Column], outputs: Sequence[str]) -> list[Column]:
    """Return the outputs of a step that cannot be undone, under names of their own."""
    inputs = [column.name for column in columns]
    seen = list(getattr(step, "feature_names_in_", inputs))
    if hasattr(step, "get_feature_names_out"):
        names = list(step.get_feature_names_out(seen))
    elif len(columns) == len(outputs) == 1:
        names = inputs
    else:
        names = list(outputs)
    scaled = any((column.scale, column.shift) != (1, 0) for column in columns)
    true_to_name = isinstance(step, preprocessing.PolynomialFeatures) and not scaled
    named = hasattr(step, "get_feature_names_out") and set(seen).isdisjoint(names)
    if not (named or true_to_name):
        # Under its old name, a transformed column would be read in its old unit.
        function = getattr(getattr(step, "func", None), "__name__", "")
        label = function if function.isidentifier() else type(step).__name__
        raw = dict(zip(seen, inputs, strict=False))
        names = [f"{label}({raw.get(name, name)})" for name in names]
    return [Column(name, derived=True) for name in names]
