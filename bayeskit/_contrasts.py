"""The two ways to pin down a softmax: classes that sum to zero, or differences.

A model with one output has neither, so each function leaves its values alone.
"""

import numpy as np

from bayeskit._problem import Floats


def center_classes(values: Floats, axis: int) -> Floats:
    """Make values sum to zero along their axis of outputs."""
    if values.shape[axis] == 1:
        return values
    return values - values.mean(axis=axis, keepdims=True)


def class_contrasts(n_outputs: int) -> Floats:
    """Return the map from classes to their differences from the last class."""
    if n_outputs == 1:
        return np.ones((1, 1))
    return np.c_[np.eye(n_outputs - 1), -np.ones(n_outputs - 1)]


def from_differences(n_outputs: int) -> Floats:
    """Return the map from those differences to classes that sum to zero."""
    return center_classes(np.eye(n_outputs, max(n_outputs - 1, 1)), axis=0)
