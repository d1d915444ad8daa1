"""What a fit remembers about its columns, and the rows that it can predict."""

from dataclasses import dataclass

import pandas as pd

from bayeskit._problem import Family, Floats, Indices, Matrix, Prior


@dataclass(frozen=True)
class TermEncoding:
    """The labels of one term."""

    name: str  # "district", or "school:class"
    columns: tuple[int, ...]  # positions in X
    levels: pd.Index  # the label of each level; tuples for several columns
    sizes: Floats  # (level,) total weight
    slopes: tuple[int, ...]  # positions among the predictors
    sd_scale: Floats  # (effect,) as in Term


@dataclass(frozen=True)
class Encoding:
    """The map between a user's data and standard units: ``(raw - center) / unit``."""

    family: Family
    predictor_names: tuple[str, ...]
    predictor_columns: Indices  # (predictor,) positions in X
    center: Floats  # (predictor,) zeros when there is no intercept
    unit: Floats  # (predictor,) sd, or gap of a two-valued column; 1 if constant
    sd: Floats  # (predictor,) weighted standard deviation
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
