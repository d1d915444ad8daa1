"""The model that a user asks for, before any data is seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Column: TypeAlias = str | int
TermKey: TypeAlias = Column | tuple[Column, ...]

DEFAULT_SCALE = 2.5


@dataclass(frozen=True)
class Specification:
    """An estimator's model parameters, valid in form and under their public names."""

    classify: bool
    prior: str
    prior_scale: float | Mapping[Column, float] | Literal["learn"]
    expected_nonzero: float | None  # None stands for "auto"
    autoscale: bool
    fit_intercept: bool
    intercept_prior_scale: float
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    terms: tuple[tuple[Column, ...], ...] = ()
    predictors: tuple[Column, ...] | None = None
    varying_slopes: tuple[Column, ...] | Mapping[TermKey, tuple[Column, ...]] = ()
    group_prior: str = "student_t"
    group_prior_scale: float = DEFAULT_SCALE
