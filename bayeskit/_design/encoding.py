"""What a fit remembers about its columns, and the rows that it can predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayeskit._problem import Family, Floats, Indices, Matrix, Prior


@dataclass(frozen=True)
class TermEncoding:
    """The labels of one term."""

    name: str  # "district", or "school:class"
    columns: tuple[int, ...]  # positions in X
    levels: pd.Index  # sorted, with NaN (missing) last; tuples for several columns
    sizes: Floats  # (level,) total weight
    slopes: tuple[int, ...]  # positions among the predictors
    sd_scale: Floats  # (effect,) as in Term

    # Pickles hold plain arrays, since those of pandas objects tie them to its version.
    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "levels": split_levels(self.levels)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, levels=join_levels(*state["levels"]))


@dataclass(frozen=True)
class Encoding:
    """The map between a user's data and standard units: ``(raw - center) / unit``."""

    family: Family
    predictor_names: tuple[str, ...]
    predictor_columns: Indices  # (predictor,) positions in X
    center: Floats  # (predictor,) zeros when there is no intercept
    unit: Floats  # (predictor,) sd; gap if two-valued; size (or 1) if constant
    sd: Floats  # (predictor,) weighted standard deviation; 0 if constant
    two_values: Floats  # (predictor, 2) low and high of a two-valued column, else NaN
    y_center: float  # 0 in classifiers
    y_unit: float  # 1 in classifiers
    terms: tuple[TermEncoding, ...]
    prior: Prior  # in standard units
    calibrated: bool  # false after class weights or fractional weights
    fingerprint: str  # of the training rows, whatever their order or container


@dataclass(frozen=True)
class Rows:
    """Rows to predict, in the user's order and units."""

    X: Matrix  # (row, predictor); may be a view of the user's array, so never write
    # Per term (row,): a known level's position, or -1, -2, ... for each unseen level.
    levels: tuple[Indices, ...]


def join_levels(labels: Sequence[NDArray[Any]], codes: Sequence[Indices]) -> pd.Index:
    """Label levels, given each column's labels and codes, where -1 is missing."""
    # As objects, integers are not turned into floats by a NaN among them.
    indexes = [
        pd.Index(label, dtype=object if code.min() < 0 else label.dtype)
        for label, code in zip(labels, codes, strict=True)
    ]
    if len(indexes) > 1:
        return pd.MultiIndex(levels=indexes, codes=codes, verify_integrity=False)
    if codes[0].min() < 0:
        return pd.Index(np.append(indexes[0], np.nan)[codes[0]], dtype=object)
    return indexes[0][codes[0]]


def split_levels(levels: pd.Index) -> tuple[list[NDArray[Any]], list[Indices]]:
    """Undo `join_levels`."""
    if isinstance(levels, pd.MultiIndex):
        labels = [level.to_numpy() for level in levels.levels]
        return labels, [np.array(code, dtype=np.intp) for code in levels.codes]
    present = levels.notna()
    return [levels.to_numpy()[present]], [np.where(present, present.cumsum() - 1, -1)]
