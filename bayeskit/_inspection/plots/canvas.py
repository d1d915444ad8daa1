"""What the plots share: figures, styles, and labels that hold a user's text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bayeskit._inspection.unwrap import Unwrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Without these, a name such as "$x$" would be typeset as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.5", "linewidth": 0.8, "zorder": 0}
MAX_ROWS = 60  # more names than this cannot be read on one page
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv*P"


def new_figure(width: float, height: float) -> "Figure":
    """Return a figure of this size in inches, which lays itself out."""
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'Plots need Matplotlib: pip install "bayeskit[plot]"'
        ) from error
    return pyplot.figure(figsize=(width, height), layout="constrained")


def rows_height(n_rows: int) -> float:
    """Return the height in inches of a figure with a name on each row."""
    return 1.6 + 0.2 * max(n_rows, 4)


def line_style(i: int) -> dict[str, Any]:
    """Return the style of the i-th series, distinct also without colour."""
    return {
        "color": f"C{i}",
        "linestyle": _DASHES[i % len(_DASHES)],
        "marker": _MARKERS[i % len(_MARKERS)],
        "markersize": 5,
    }


def shorten(name: Any, width: int = 36) -> str:
    """Return a name on one line, without its middle if it is long."""
    text, half = " ".join(str(name).split()), (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def shorten_all(names: Iterable[Any], width: int = 36) -> list[str]:
    """Short names that can still be told apart."""
    full = [str(name) for name in names]
    short = [shorten(name, width) for name in full]
    result, uses = [], Counter[str]()
    for name, label in zip(full, short, strict=True):
        alike = [other for other, s in zip(full, short, strict=True) if s == label]
        if len(set(alike)) > 1:
            shared = takewhile(lambda c: len(set(c)) == 1, zip(*alike, strict=False))
            start = max(len(list(shared)) - width // 4, 0)
            label = f"…{shorten(name[start:], width - 1)}"
        uses[label] += 1
        result.append(label if uses[label] == 1 else f"{label} ({uses[label]})")
    return result


def set_labels(ax: "Axes", x: str = "", y: str = "", title: str = "") -> None:
    """Label the axes with literal text."""
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    ax.set_title(title, fontsize="medium", **LITERAL)


def add_legend(
    owner: "Axes | Figure",
    handles: Sequence[Any],
    names: Iterable[Any],
    width: int = 44,
    **options: Any,
) -> None:
    """Add a legend whose names are literal, even those with a leading underscore."""
    legend = owner.legend(handles, ["-"] * len(handles), frameon=False, **options)
    for text, name in zip(legend.get_texts(), shorten_all(names, width), strict=True):
        text.set(text=name, **LITERAL)


def draw_intervals(
    ax: "Axes",
    names: Sequence[Any],
    centre: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
) -> list[Any]:
    """Draw an interval, or one of each series, on named rows from the top down."""
    rows, handles = np.arange(len(names)), []
    series = list(zip(*map(np.atleast_2d, (centre, lower, upper)), strict=True))
    for i, (middle, low, high) in enumerate(series):
        heights = rows + 0.7 * ((i + 0.5) / len(series) - 0.5)
        ax.hlines(heights, low, high, color=f"C{i}")
        points: dict[str, Any] = line_style(i) | {"linestyle": "", "markersize": 4}
        handles += ax.plot(middle, heights, **points)
    ax.set_yticks(rows, names, fontsize="small", **LITERAL)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    return handles


def log_scale(ax: "Axes", which: Literal["x", "y"]) -> None:
    """Make an axis logarithmic, with a few plain numbers however narrow its range."""
    from matplotlib import ticker

    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    if high < 3 * low:
        axis.set_major_locator(ticker.MaxNLocator(6))
    elif high < 300 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(ticker.LogLocator(numticks=6))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(ticker.NullLocator())


def linear_scale(fit: Unwrapped) -> str:
    """Return what the model's effects are added to."""
    return shorten(fit.target.name) if fit.encoding.family == "gaussian" else "log-odds"


def percent(prob: float) -> str:
    """Return a probability as a percentage."""
    return f"{100 * prob:g}%"


def check_count(name: str, value: Any) -> None:
    """Refuse an argument that is no positive whole number."""
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more; got {value!r}.")


def find_class(classes: Sequence[Any], target: Any) -> int:
    """Return the position of the class that a plot is asked to show."""
    if target not in classes:
        raise ValueError(f"target={target!r} is none of the classes {list(classes)}.")
    return list(classes).index(target)
