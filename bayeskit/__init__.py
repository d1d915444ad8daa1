"""Bayesian logistic and linear regression as scikit-learn estimators."""

from importlib import import_module
from typing import Any

from bayeskit._estimators.classifiers import (
    BayesianLogisticRegression,
    HierarchicalLogisticRegression,
)
from bayeskit._estimators.regressors import (
    BayesianLinearRegression,
    HierarchicalLinearRegression,
)

__version__ = "0.1.0"

# Imported on first use, so that fitting and predicting pay for none of them.
_MODULES = {
    "Comparison": "_inspection.compare",
    "compare": "_inspection.compare",
    "contrast": "_inspection.contrast",
    "group_effects": "_inspection.groups",
    "loo": "_inspection.loo",
    "marginal_effects": "_inspection.marginal",
    "plot_coefficients": "_inspection.plots",
    "plot_comparison": "_inspection.plots",
    "plot_diagnostics": "_inspection.plots",
    "plot_effect": "_inspection.plots",
    "plot_groups": "_inspection.plots",
    "predict_draws": "_inspection.predictions",
    "predict_interval": "_inspection.predictions",
    "priors": "_inspection.priors",
    "scaled_pipeline": "_pipeline",
    "summary": "_inspection.summary",
    "to_arviz": "_inspection.arviz_export",
}

__all__ = [
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "HierarchicalLinearRegression",
    "HierarchicalLogisticRegression",
]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
