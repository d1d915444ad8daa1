"""The classes of a classifier, and their weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayeskit._problem import Floats, Indices


@dataclass(frozen=True)
class Classes:
    """The labels that have weight. Any other is as if its rows were not there."""

    labels: NDArray[Any]  # sorted
    factors: Floats  # (class,) what class_weight comes to
    muted: tuple[Any, ...]  # labels whose class weight is zero

    def encode(
        self, codes: Indices, labels: NDArray[Any], frequency: Floats
    ) -> tuple[Indices, Floats]:
        """Return each row's class, or -1, and its frequency, or 0 if it is muted."""
        number = {label: place for place, label in enumerate(self.labels.tolist())}
        numbers = np.array([number.get(label, -1) for label in labels.tolist()])
        counts = np.array([label not in self.muted for label in labels.tolist()])
        return numbers[codes], frequency * counts[codes]

    def balanced(self, y: Indices, frequency: Floats) -> Self:
        """Choose the factors that give every class the same total weight."""
        totals = np.bincount(y, frequency)
        return replace(self, factors=totals.sum() / (len(totals) * totals))


def find_classes(
    codes: Indices, labels: NDArray[Any], frequency: Floats, class_weight: Any
) -> Classes:
    """Find the classes, with the factors that a ``class_weight`` mapping names."""
    named = class_weight if isinstance(class_weight, Mapping) else {}
    names = labels.tolist()
    strangers = [key for key in named if key not in names]
    # As in scikit-learn, spare keys are fine when they leave no class unweighted.
    if strangers and any(name not in named for name in names):
        raise ValueError(
            f"class_weight has the keys {strangers}, but the classes in y are {names}."
        )
    factors = np.array([named.get(name, 1.0) for name in names], dtype=np.float64)
    is_class = (np.bincount(codes, frequency) > 0) & (factors > 0)
    if is_class.sum() < 2:
        found = f"one class, {labels[is_class].item()!r}" if is_class.any() else "none"
        raise ValueError(
            "A classifier needs two or more classes with positive weight, but y has "
            f"{found}. In cross-validation, use stratified folds."
        )
    muted = tuple(labels[factors == 0].tolist())
    return Classes(labels[is_class], factors[is_class], muted)
