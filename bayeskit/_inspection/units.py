"""The units in which a table reports effects."""

from dataclasses import dataclass

import numpy as np

from bayeskit._inspection.unwrap import Unwrapped
from bayeskit._problem import Floats


@dataclass(frozen=True)
class Units:
    """Where intercepts are read and how long a step is, as the estimator sees X."""

    origin: Floats  # (predictor,) for the levels' intercepts
    baseline: Floats  # (predictor,) for the model's: in every reference category
    step: Floats  # (predictor,)
    y_scale: float

    @classmethod
    def of(cls, fit: Unwrapped, units: str = "raw") -> "Units":
        predictors, encoding = fit.predictors, fit.encoding
        if units == "raw":
            origin = -predictors.shift / predictors.scale
            step, baseline = 1 / predictors.scale, origin.copy()
            for block in predictors.blocks:
                if (position := block.positions[block.reference]) is not None:
                    baseline[position] += step[position]
            return cls(origin, baseline, step, fit.y_scale)
        if units == "standardized":
            step = encoding.sd * np.sign(predictors.scale)
            return cls(encoding.center, encoding.center, step, fit.y_scale)
        raise ValueError(f'units must be "raw" or "standardized"; got {units!r}.')

    def effect_map(self, slopes: tuple[int, ...]) -> Floats:
        """Return the matrix that takes a level's effects into these units."""
        matrix = np.diag([1.0, *self.step[list(slopes)]])
        matrix[0, 1:] = self.origin[list(slopes)]
        return self.y_scale * matrix
