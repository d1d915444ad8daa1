"""What an engine is asked to fit: numbers only, in standard units.

In standard units each predictor, and a regressor's target, has been centred (when
there is an intercept) and divided by its spread. Prior scales are in the same units,
so engines know nothing of ``autoscale``, frames or labels.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Floats | csr_array
Family: TypeAlias = Literal["bernoulli", "categorical", "gaussian"]

# Degrees of freedom of each named distribution, as a Student t.
DEGREES_OF_FREEDOM = {"normal": np.inf, "student_t": 3.0, "cauchy": 1.0}
LKJ_SHAPE = 2.0


@dataclass(frozen=True)
class Term:
    """One grouping of the rows. Its effects are an intercept, then each slope.

    A slope multiplies its predictor in standard units. A level's effects are normal
    around zero, with an LKJ prior on their correlation. Each class of a categorical
    model has its own sds and correlations.
    """

    index: Indices  # (row,) the level of each row; every level occurs
    n_levels: int
    slopes: tuple[int, ...]  # columns of Problem.X
    sd_scale: Floats  # (effect,) scale of the prior on each sd


@dataclass(frozen=True)
class Prior:
    """Priors, all centred on zero and the same for every class.

    A coefficient is ``kind(0, coef_scale * s)``, where s is 1 or, if ``learn_scale``,
    half-t(3, 1). Under the horseshoe it is normal with precision
    ``coef_scale**-2 + (horseshoe_scale * global * local)**-2``, with standard
    half-Cauchy global and local scales (one local scale per coefficient and class).
    """

    kind: str  # a key of DEGREES_OF_FREEDOM, or "horseshoe"
    coef_scale: Floats  # (predictor,)
    learn_scale: bool  # never with the horseshoe
    horseshoe_scale: Floats | None  # (predictor,)
    intercept_scale: float | None  # normal; None when there is no intercept
    group_kind: str  # a key of DEGREES_OF_FREEDOM, for the half-distribution on sds
    sigma_scale: float  # half-t(3) on the noise of a Gaussian model


@dataclass(frozen=True)
class Problem:
    """A model and its data. Equal rows are merged, and rows have a canonical order."""

    family: Family
    X: Matrix  # (row, predictor); may have no column; a constant column is all zero
    center: Floats  # (predictor,) still to subtract from a sparse X; zeros if dense
    y: Floats  # (row,) the target, or the number of the class
    weight: Floats  # (row,) positive frequencies
    n_outputs: int  # the number of classes of a categorical model, otherwise 1
    terms: tuple[Term, ...]
    prior: Prior
