"""Plots. Each imports Matplotlib only when it is called, and shows nothing."""

from bayeskit._inspection.plots.coefficients import plot_coefficients
from bayeskit._inspection.plots.comparison import plot_comparison
from bayeskit._inspection.plots.diagnostics import plot_diagnostics
from bayeskit._inspection.plots.effect import plot_effect
from bayeskit._inspection.plots.groups import plot_groups

__all__ = [
    "plot_coefficients",
    "plot_comparison",
    "plot_diagnostics",
    "plot_effect",
    "plot_groups",
]
