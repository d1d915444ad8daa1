"""The names of the parameters, and their map from standard units to the user's."""

from dataclasses import dataclass

import numpy as np

from bayeskit._design.encoding import Encoding
from bayeskit._problem import Family, Floats


@dataclass(frozen=True)
class Units:
    """The part of an `Encoding` that a posterior needs, as plain values."""

    family: Family
    predictor_names: tuple[str, ...]
    term_names: tuple[str, ...]
    slopes: tuple[tuple[int, ...], ...]  # per term, positions among the predictors
    center: Floats
    unit: Floats
    y_center: float
    y_unit: float

    @classmethod
    def of(cls, encoding: Encoding) -> "Units":
        """Take the units of an encoding."""
        return cls(
            encoding.family,
            encoding.predictor_names,
            tuple(term.name for term in encoding.terms),
            tuple(term.slopes for term in encoding.terms),
            encoding.center,
            encoding.unit,
            encoding.y_center,
            encoding.y_unit,
        )

    def raw_target(self, standard: Floats) -> Floats:
        """Map values of the linear predictor."""
        return self.y_center + self.y_unit * standard

    def raw_intercept(self, fixed: Floats) -> Floats:
        """Return the raw intercept, given the intercept and coefficients on axis 0."""
        at_zero = fixed[0] - np.tensordot(self.center / self.unit, fixed[1:], axes=1)
        return self.raw_target(at_zero)

    def raw_coef(self, fixed: Floats) -> Floats:
        """Return raw coefficients, given the intercept and coefficients on axis 0."""
        return (fixed[1:].T * (self.y_unit / self.unit)).T

    def effect_map(self, term: int) -> Floats:
        """Return the matrix that takes a level's effects to raw units, at raw zero."""
        slopes = list(self.slopes[term])
        matrix = np.diag(np.r_[1.0, 1 / self.unit[slopes]])
        matrix[0, 1:] = -self.center[slopes] / self.unit[slopes]
        return self.y_unit * matrix
