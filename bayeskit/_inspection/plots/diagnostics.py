"""Traces and pairs of draws, with the sampler's troubles marked."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeskit._convergence import convergence
from bayeskit._inspection.parameters import Parameters, population
from bayeskit._inspection.plots import canvas
from bayeskit._inspection.units import Units
from bayeskit._inspection.unwrap import unwrap
from bayeskit._problem import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_N_SHOWN = 4
_TROUBLES: dict[str, tuple[str, dict[str, Any]]] = {
    "reached_max_treedepth": (
        "at the depth limit",
        {"marker": "^", "color": "black", "markerfacecolor": "none"},
    ),
    "diverging": (
        "divergent",
        {"marker": "x", "color": "darkred", "markeredgewidth": 1.5},
    ),
}


def plot_diagnostics(model: Any, parameters: Sequence[str] | None = None) -> "Figure":
    """Plot traces and pairs of draws, marking divergent and depth-limited ones.

    Chains follow one another in each trace, and should look alike. Marks that gather
    in one region of a pair show where the sampler struggles.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted with ``inference="nuts"``.
    parameters : list of str, optional
        Row names of `summary`. By default, the four with the least bulk ESS.

    Returns
    -------
    matplotlib.figure.Figure
    """
    fit = unwrap(model)
    stats = fit.estimator.posterior_.sample_stats
    if not stats:
        raise ValueError(
            "An approximate fit has no chains to plot. Read its diagnostics_, or fit "
            'with inference="nuts".'
        )
    shown = _choose(population(fit, Units.of(fit)), parameters)
    r_hat, ess, _ = convergence(shown.draws)
    names, draws, n = canvas.shorten_all(shown.names, 22), shown.flat, len(shown.names)
    marked = {key: np.flatnonzero(stats[key]) for key in _TROUBLES}

    figure = canvas.new_figure(5.5 + 2.1 * (n - 1), 0.7 + 2.2 * n)
    grid = figure.add_gridspec(n, n, width_ratios=[2.2] + [1] * (n - 1))
    for i in range(n):
        trace = figure.add_subplot(grid[i, 0])
        _draw_trace(trace, shown.draws[..., i])
        handles = _mark(trace, np.arange(len(draws)), draws[:, i], marked)
        title = f"R-hat {r_hat[i]:.3f}, bulk ESS {ess[i]:,.0f}"
        canvas.set_labels(trace, "Chain", names[i], title)
        for j in range(i):
            pair = figure.add_subplot(grid[i, j + 1], sharey=trace)
            x, y = draws[:, j], draws[:, i]
            pair.plot(x, y, ".", color="0.6", markersize=2, alpha=0.5, rasterized=True)
            _mark(pair, x, y, marked)
            pair.tick_params(labelleft=False)
            pair.locator_params(axis="x", nbins=3)
            canvas.set_labels(pair, names[j])
    counts = [f"{len(marked[key]):,} {text}" for key, (text, _) in _TROUBLES.items()]
    canvas.add_legend(figure, handles, counts, loc="outside upper left", ncols=2)
    return figure


def _choose(every: Parameters, wanted: Sequence[str] | None) -> Parameters:
    if wanted is None:
        chosen = sorted(np.argsort(convergence(every.draws)[1])[:_N_SHOWN])
    else:
        wanted = [wanted] if isinstance(wanted, str) else list(wanted)
        if not wanted or not set(wanted) <= set(every.names):
            raise ValueError(
                f"parameters must be row names of summary(model), such as "
                f"{every.names[:5]}; got {wanted}."
            )
        chosen = [every.names.index(name) for name in wanted]
    return Parameters([every.names[i] for i in chosen], every.draws[..., chosen])


def _draw_trace(ax: "Axes", chains: Floats) -> None:
    n_chains, n_draws = chains.shape
    for i, chain in enumerate(chains):
        steps = np.arange(n_draws) + i * n_draws
        ax.plot(steps, chain, color=("0.55", "0.75")[i % 2], linewidth=0.5)
    numbers = np.arange(n_chains)
    ax.set_xticks((numbers + 0.5) * n_draws, [str(i + 1) for i in numbers])
    ax.set_xlim(0, n_chains * n_draws)


def _mark(ax: "Axes", x: Any, y: Floats, marked: dict[str, Any]) -> list[Any]:
    return [
        ax.plot(x[rows], y[rows], linestyle="", markersize=5, **_TROUBLES[key][1])[0]
        for key, rows in marked.items()
    ]
