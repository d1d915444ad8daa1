"""The plots show the tables' numbers, under labels that can be read."""

import io
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import auc, roc_auc_score

import bayeskit as bk

AGE = r"age $\broken{$"  # would raise if it were typeset as mathematics
LONG = "The official name of district {} in the far north of the country"

# Only how a fit is drawn matters here, so short chains and few levels will do.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def headless():
    mpl.use("agg")
    yield
    pyplot.close("all")


def table(n_levels=8, n_rows=300):
    rng = np.random.default_rng(0)
    level = np.arange(n_rows) % n_levels
    X = pd.DataFrame(
        {
            AGE: rng.normal(40, 10, n_rows),
            "job": rng.choice(["$farm$", "_clerk", "none"], n_rows),
            "district": [LONG.format(i) for i in level],
        }
    )
    effect = rng.normal(size=n_levels)[level]
    return X, X[AGE] / 10 - 4 + effect + rng.logistic(size=n_rows)


def fit(X, y, **options):
    options = {"inference": "approx", "n_draws": 250, "random_state": 0, **options}
    model = bk.HierarchicalLogisticRegression("district", **options)
    return bk.scaled_pipeline(model).fit(X, y)


@pytest.fixture(scope="module")
def model():
    X, score = table()
    return fit(X, score > 0)


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def assert_readable(figure):
    """Every axis is labelled, and the labels are on the page and apart."""
    figure.savefig(io.BytesIO(), format="png")
    texts = [text for legend in figure.legends for text in legend.get_texts()]
    for ax in figure.axes:
        assert ax.get_xlabel()
        texts += ax.get_legend().get_texts() if ax.get_legend() else []
        texts += [ax.title, ax.xaxis.label, ax.yaxis.label]
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = axis.get_major_ticks(len(axis.get_majorticklocs()))
            texts += [tick.label1 for tick in ticks if low <= tick.get_loc() <= high]
    shown = [text for text in texts if text.get_text() and text.get_visible()]
    boxes = [(text.get_text(), text.get_window_extent()) for text in shown]
    for name, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), name  # noqa: PT018
    for (first, a), (second, b) in combinations(boxes, 2):
        assert not a.overlaps(b), (first, second)


@pytest.mark.parametrize("odds_ratio", [False, True])
def test_coefficients_are_the_summary(model, odds_ratio):
    ax = bk.plot_coefficients(model, odds_ratio=odds_ratio)
    rows = bk.summary(model, odds_ratio=odds_ratio).iloc[1:4]
    assert row_names(ax) == list(rows.index)
    assert_allclose(ax.lines[0].get_xdata(), rows.iloc[:, 0])
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    assert_allclose(ends, rows[["lower", "upper"]])
    assert_readable(ax.figure)


def test_only_the_clearest_of_many_coefficients_on_given_axes(model):
    ax = pyplot.subplots()[1]
    assert bk.plot_coefficients(model, max_rows=1, ax=ax) is ax
    assert row_names(ax) == [AGE]
    assert "among 3" in ax.get_title()


@pytest.mark.parametrize("n_levels", [2, 60, 3000])
def test_groups(n_levels):
    X, score = table(n_levels, max(300, 2 * n_levels))
    model = fit(X, score > 0)
    figure = bk.plot_groups(model)
    means = np.sort(bk.group_effects(model)["mean"])[::-1]
    assert_allclose(figure.axes[0].lines[0].get_xdata(), means)
    if n_levels <= 60:
        assert len(set(row_names(figure.axes[0]))) == n_levels
    assert_readable(figure)


@pytest.mark.parametrize("n_levels", [2, 70])
def test_effect_of_a_group_column_with_a_long_name(n_levels):
    X, score = table(n_levels)
    X = X.rename(columns={"district": LONG})
    model = bk.HierarchicalLinearRegression(LONG, inference="approx", n_draws=25)
    ax = bk.plot_effect(bk.scaled_pipeline(model).fit(X, score), X, LONG, max_rows=20)
    assert len(set(row_names(ax))) == min(n_levels, 60)
    assert ("60 commonest values among 70" in ax.get_title()) == (n_levels == 70)
    assert_readable(ax.figure)


def test_combined_and_missing_levels_are_named():
    X, score = table()
    X = X.assign(district=np.where(X.index % 2, "north", None), job="a")
    model = bk.HierarchicalLinearRegression([("district", "job")], inference="approx")
    names = row_names(bk.plot_groups(model.fit(X, score)).axes[0])
    assert sorted(names) == ["(missing):a", "north:a"]


def test_odds_ratios_beyond_floating_point_are_refused():
    X, score = table()
    model = fit(X.assign(**{AGE: X[AGE] * 1e-6}), score > 0)
    with pytest.raises(ValueError, match="too extreme"):
        bk.plot_coefficients(model, odds_ratio=True)
    ax = bk.plot_coefficients(model, odds_ratio=True, units="standardized")
    assert_readable(ax.figure)


def test_names_that_differ_only_deep_inside_stay_apart():
    names = [LONG.format(f"{a} {LONG} {b}") for a in "ab" for b in "cd"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=names)
    model = bk.BayesianLinearRegression(inference="approx").fit(X, np.arange(30))
    assert len(set(row_names(bk.plot_coefficients(model)))) == 4


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, lambda X: pl.DataFrame(dict(X.items()))]
)
def test_effect_is_the_average_prediction(model, convert):
    X = table()[0]
    ax = bk.plot_effect(model, convert(X), AGE)
    grid, curve = ax.lines[0].get_data()
    assert_allclose([grid[0], grid[-1]], X[AGE].agg(["min", "max"]))
    expected = [model.predict_proba(X.assign(**{AGE: v}))[:, 1].mean() for v in grid]
    assert_allclose(curve, expected, atol=0.01)
    assert_readable(ax.figure)

    ax = bk.plot_effect(model, convert(X), "job", target=False)
    jobs = row_names(ax)
    expected = [model.predict_proba(X.assign(job=job))[:, 0].mean() for job in jobs]
    assert jobs == ["$farm$", "_clerk", "none"]
    assert_allclose(ax.lines[0].get_xdata(), expected, atol=0.01)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_effect_in_a_matrix_of_whole_numbers(convert):
    rng = np.random.default_rng(0)
    X = rng.integers(100, size=(200, 2))
    y = X @ [2, -1] + rng.normal(size=200)
    model = bk.BayesianLinearRegression(inference="approx", n_draws=100).fit(X, y)
    grid, curve = bk.plot_effect(model, convert(X), 0).lines[0].get_data()
    assert_allclose(curve, 2 * np.array(grid) - X[:, 1].mean(), atol=0.5)


def test_three_classes():
    X, score = table()
    model = fit(X, pd.qcut(score, 3, ["$a$", "_b", "c"]).astype(str))
    ax = bk.plot_effect(model, X, AGE)
    assert [text.get_text() for text in ax.get_legend().texts] == ["$a$", "_b", "c"]
    assert_allclose(sum(line.get_ydata() for line in ax.lines[:3]), 1)
    assert len({line.get_linestyle() for line in ax.lines[:3]}) == 3
    assert_readable(ax.figure)
    rows = bk.group_effects(model).query("`class` == 'c'")
    drawn = bk.plot_groups(model, target="c").axes[0].lines[0].get_xdata()
    assert_allclose(np.sort(drawn), np.sort(rows["mean"]))


def test_diagnostics_mark_troubled_draws():
    X, score = table()
    model = fit(X, score > 0, inference="nuts")
    posterior = model["model"].posterior_
    # Planted, since the sampler has no trouble with this model.
    sd = posterior["sd(district)"]
    divergent, deep = sd < np.quantile(sd, 0.02), sd > np.quantile(sd, 0.99)
    assert {"diverging", "reached_max_treedepth"} <= set(posterior.sample_stats)
    posterior.source.sample_stats.update(
        diverging=divergent, reached_max_treedepth=deep
    )
    assert_readable(bk.plot_diagnostics(model))
    figure = bk.plot_diagnostics(model, [AGE, "sd(district)"])
    marks = {line.get_marker(): line.get_ydata() for line in figure.axes[-1].lines}
    assert_allclose(marks["x"], sd[divergent])
    assert_allclose(marks["^"], sd[deep])
    assert figure.legends[0].texts[1].get_text() == f"{divergent.sum()} divergent"
    with pytest.raises(ValueError, match="row names of summary"):
        bk.plot_diagnostics(model, ["height"])


def test_comparison_of_classifiers():
    X, score = table()
    models = {AGE: LogisticRegression(), "_prior": DummyClassifier()}
    result = bk.compare(models, X[[AGE]], score > 0)
    figure = bk.plot_comparison(result, n_bins=5)
    assert [text.get_text() for text in figure.legends[0].texts] == list(models)
    expected = roc_auc_score(score > 0, result.predictions[AGE][:, 1])
    assert auc(*figure.axes[0].lines[0].get_data()) == pytest.approx(expected)
    observed = figure.axes[1].lines[0].get_ydata()
    assert len(observed) == 5
    assert observed.mean() == pytest.approx(np.mean(score > 0))
    assert_readable(figure)


def test_comparison_of_regressors():
    X, score = table()
    result = bk.compare({"ridge": Ridge(), "mean": DummyRegressor()}, X[[AGE]], score)
    figure = bk.plot_comparison(result)
    errors, shares = figure.axes[0].lines[0].get_data()
    assert shares[50] == pytest.approx(0.5)
    assert errors[50] == pytest.approx(
        np.median(abs(score - result.predictions["ridge"]))
    )
    assert_readable(figure)


def test_bad_requests_open_no_figure(model):
    X = table()[0]
    with pytest.raises(ValueError, match="no chains"):
        bk.plot_diagnostics(model)
    with pytest.raises(ValueError, match="'height' is not a column"):
        bk.plot_effect(model, X, "height")
    with pytest.raises(ValueError, match="none of the classes"):
        bk.plot_effect(model, X, "job", target="yes")
    with pytest.raises(ValueError, match="Unknown effect"):
        bk.plot_groups(model, effect=AGE)
    with pytest.raises(TypeError, match="result of compare"):
        bk.plot_comparison(model)
    with pytest.raises(ValueError, match="max_rows must be"):
        bk.plot_effect(model, X, "job", max_rows=0)
    with pytest.raises(ValueError, match="three or more classes"):
        bk.plot_groups(model, target=False)
    assert not pyplot.get_fignums()


LOADED_BEFORE_AND_AFTER_A_PLOT = """
import sys
import bayeskit as bk
from tests.small_fits import table

X, y = table()
for inference in ("nuts", "approx"):
    model = bk.HierarchicalLogisticRegression(0, inference=inference)
    pipeline = bk.scaled_pipeline(model).fit(X, y)
    pipeline.predict_proba(X), bk.summary(pipeline), bk.plot_groups
heavy = {"matplotlib", "arviz", "arviz_stats", "xarray"}
for _ in range(2):
    print(*heavy.intersection(sys.modules), "|")
    bk.plot_groups(pipeline)
"""


def test_matplotlib_and_arviz_are_not_loaded_to_fit_predict_or_summarise():
    command = [sys.executable, "-c", LOADED_BEFORE_AND_AFTER_A_PLOT]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert output.split() == ["|", "matplotlib", "|"]
