"""Bayesian logistic and linear regression as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayeskit._estimators.classifiers import (
    BayesianLogisticRegression,
    HierarchicalLogisticRegression,
)
from bayeskit._estimators.regressors import (
    BayesianLinearRegression,
    HierarchicalLinearRegression,
)

if TYPE_CHECKING:
    from bayeskit._inspection.arviz_export import to_arviz as to_arviz
    from bayeskit._inspection.compare import Comparison as Comparison
    from bayeskit._inspection.compare import compare as compare
    from bayeskit._inspection.contrast import contrast as contrast
    from bayeskit._inspection.groups import group_effects as group_effects
    from bayeskit._inspection.loo import LooResult as LooResult
    from bayeskit._inspection.loo import loo as loo
    from bayeskit._inspection.marginal import marginal_effects as marginal_effects
    from bayeskit._inspection.plots import plot_coefficients as plot_coefficients
    from bayeskit._inspection.plots import plot_comparison as plot_comparison
    from bayeskit._inspection.plots import plot_diagnostics as plot_diagnostics
    from bayeskit._inspection.plots import plot_effect as plot_effect
    from bayeskit._inspection.plots import plot_groups as plot_groups
    from bayeskit._inspection.predictions import predict_draws as predict_draws
    from bayeskit._inspection.predictions import predict_interval as predict_interval
    from bayeskit._inspection.priors import priors as priors
    from bayeskit._inspection.summary import summary as summary
    from bayeskit._pipeline import scaled_pipeline as scaled_pipeline

__version__ = "0.1.0"

# Imported on first use, so that fitting and predicting pay for none of them.
_MODULES = {
    "Comparison": "_inspection.compare",
    "LooResult": "_inspection.loo",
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
