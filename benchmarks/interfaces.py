"""What a user waits for around the sampler, and how it grows with the data."""

import pickle
import subprocess
import sys
import time
import warnings
from functools import partial
from statistics import median

import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

import bayeskit as bk
from benchmarks import table
from benchmarks.cold import FOLDS
from benchmarks.worker import Outcome, first_line, run_alone
from tests import datasets
from tests.reference.simulate import simulate

# A call is repeated this often, but not once it has used this many seconds.
REPEATS, PATIENCE = 5, 1.0
OUR_LIMIT = 300
Logistic = partial(bk.BayesianLogisticRegression, random_state=0)
GroupLogistic = partial(bk.HierarchicalLogisticRegression, random_state=0)


def timed(call):
    """The median time of a call."""
    times = []
    while len(times) < REPEATS and sum(times) < PATIENCE:
        start = time.perf_counter()
        try:
            call()
        except Exception as error:
            return Outcome(error=first_line(error))
        times.append(time.perf_counter() - start)
        plt.close("all")
    return Outcome(median(times))


def calls_on(model, X, y, X_new):
    """Every method and function that takes a fitted model, by name."""
    term, column = model.group_col, X.columns[0]
    pickled = pickle.dumps(model)
    methods = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
    calls = {name: partial(getattr(model, name), X_new) for name in methods}
    calls["score"] = partial(model.score, X, y)
    for function, arguments in [
        (bk.predict_interval, [X_new]),
        (bk.marginal_effects, [X_new]),
        (bk.summary, []),
        (bk.priors, []),
        (bk.group_effects, []),
        (bk.contrast, [term, *model.levels_[term][:2]]),
        (bk.loo, [X, y]),
        (bk.to_arviz, []),
        (bk.plot_coefficients, []),
        (bk.plot_groups, []),
        (bk.plot_effect, [X_new, column]),
    ]:
        calls[function.__name__] = partial(function, model, *arguments)
    if model.inference == "nuts":
        calls["plot_diagnostics"] = partial(bk.plot_diagnostics, model)
    return calls | {
        "predict_draws, 100 draws": partial(
            bk.predict_draws, model, X_new, n_draws=100
        ),
        "pickle.dumps": partial(pickle.dumps, model),
        "pickle.loads": partial(pickle.loads, pickled),
    }


def reading(options):
    plt.switch_backend("agg")
    n_new = 2000 if options.smoke else 100_000
    n_train, n_levels = n_new // 10, n_new // 200
    X, y = datasets.contraception()
    X_new, y_new = simulate(n_new, 20, {"g": n_levels})
    sizes = {
        "small": ("district", X, y, X),
        "large": ("g", X_new[:n_train], y_new[:n_train], X_new),
    }
    columns = {
        f"{size}, {engine}": calls_on(
            GroupLogistic(term, inference=engine).fit(*data[:2]), *data
        )
        for size, (term, *data) in sizes.items()
        for engine in ("nuts", "approx")
    }
    table.start("Predicting and reading", "call", *columns)
    for name in columns["small, nuts"]:
        table.row(
            name,
            *(
                timed(calls[name]) if name in calls else None
                for calls in columns.values()
            ),
        )
    print(
        f"\nSmall is contraception. Large is fitted to {n_train:,} rows of 20 columns "
        f"with {n_levels} levels, and predicts {n_new:,} rows."
    )


def python(*arguments, limit=OUR_LIMIT):
    """Time a new interpreter; the report is the last line that it prints."""
    start = time.perf_counter()
    try:
        done = subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return Outcome(limit, timed_out=True)
    if done.returncode:
        return Outcome(error=done.stderr.strip().rpartition("\n")[2][:120])
    return Outcome(time.perf_counter() - start, report=done.stdout.split()[-1])


def import_time():
    code = (
        "import time, pandas, sklearn; start = time.perf_counter(); import bayeskit; "
        "print(time.perf_counter() - start)"
    )
    return Outcome(median(float(python("-c", code).report) for _ in range(3)))


def workflows(options):
    table.start("Whole tasks", "task", "time")
    table.row("import bayeskit, after scikit-learn and pandas", import_time())
    X_small, y_small = simulate(200, 5)
    table.row("fit 200 x 5", timed(lambda: Logistic().fit(X_small, y_small)))
    n_rows = 1000 if options.smoke else 100_000
    for family, estimator, predict in [
        ("bernoulli", Logistic(), lambda model, X: model.predict_proba(X)),
        ("categorical", Logistic(), lambda model, X: model.predict_proba(X)),
        (
            "gaussian",
            bk.BayesianLinearRegression(),
            lambda model, X: model.predict(X, return_std=True),
        ),
    ]:
        X, y = simulate(n_rows, 20, family=family)
        estimator.fit(X[:1000], y[:1000])
        table.row(
            f"predict {n_rows:,} x 20, flat {family}",
            timed(partial(predict, estimator, X)),
        )

    X, y = (part[:: 10 if options.smoke else 1] for part in datasets.contraception())
    for engine in ("nuts", "approx"):
        model = GroupLogistic("district", inference=engine)
        search = GridSearchCV(
            model,
            {"prior_scale": [0.3, 1, 2.5]},
            cv=FOLDS,
            n_jobs=2,
            error_score="raise",
        )
        models = {"ours": model, "plain": LogisticRegression(solver="newton-cholesky")}
        for name, call in {
            "scaled_pipeline and fit": partial(bk.scaled_pipeline(model).fit, X, y),
            "cross_val_score, 5 folds": partial(
                cross_val_score, model, X, y, cv=FOLDS, error_score="raise"
            ),
            "GridSearchCV, 3 x 5 fits, n_jobs=2": partial(search.fit, X, y),
            "compare with LogisticRegression": partial(bk.compare, models, X, y),
        }.items():
            table.row(f"{name}: contraception, {engine}", timed(call))
    table.row(
        "plot_comparison", timed(partial(bk.plot_comparison, bk.compare(models, X, y)))
    )


def cold(options):
    table.start(
        "Five folds from a cold process",
        *["data", "bayeskit", "AUC", "Bambi and nutpie", "AUC", "their time / ours"],
    )
    for name in ["contraception"] if options.smoke else ["wells", "contraception"]:
        ours = python("-m", "benchmarks.cold", "bayeskit", name)
        cells = [None] * 3
        if "bambi" in options.peers:
            theirs = python("-m", "benchmarks.cold", "bambi", name, limit=options.limit)
            cells = theirs, theirs.report, table.speedup(ours, theirs)
        table.row(name, ours, ours.report, *cells)


def gradient_job(estimator, load, n_draws):
    """Fit twice. The longer fit's extra time is all gradients and their output."""
    warnings.simplefilter("ignore")
    X, y = load()
    clone(estimator).set_params(n_draws=n_draws).fit(X[:100], y[:100])

    def fit(draws):
        start = time.perf_counter()
        model = clone(estimator).set_params(n_draws=draws, n_jobs=2).fit(X, y)
        return time.perf_counter() - start, model

    def report(fits):
        (short, first), (long, second) = fits
        steps = [
            int(bk.to_arviz(m)["sample_stats"]["n_steps"].sum())
            for m in (first, second)
        ]
        return {
            "microseconds": 1e6 * (long - short) / ((steps[1] - steps[0]) / 2),
            "fit": Outcome(short),
            "reruns": int(first.diagnostics_.n_reruns + second.diagnostics_.n_reruns),
        }

    return lambda: [fit(n_draws), fit(3 * n_draws)], report


def scaling(options):
    n = 200 if options.smoke else 4000
    n_draws = 100 if options.smoke else 1000
    linear = bk.BayesianLinearRegression(random_state=0)
    # Each series: an estimator, its draws, and the sizes (rows, predictors, groups).
    series = {
        "flat logistic": (Logistic(), n_draws, [(n, 10, {}), (10 * n, 10, {})]),
        "more rows": (
            GroupLogistic("g"),
            n_draws,
            [(m, 5, {"g": 50}) for m in (n, 10 * n)],
        ),
        "more levels": (
            GroupLogistic("g"),
            n_draws,
            [(2 * n, 5, {"g": m}) for m in (n // 40, n // 4)],
        ),
        "flat linear": (
            linear,
            10 * n_draws,
            [(m, 20, {}) for m in (n, 10 * n, 100 * n)],
        ),
    }
    table.start(
        "Cost of a gradient, and memory",
        *[
            "model",
            "rows",
            "levels",
            "draws",
            "fit",
            "µs a gradient",
            "growth",
        ],
        *["MB beyond the input", "growth", "reruns"],
    )
    for name, (estimator, draws, sizes) in series.items():
        previous = None
        for n_rows, n_predictors, groups in sizes:
            family = "gaussian" if estimator is linear else "bernoulli"
            load = partial(simulate, n_rows, n_predictors, groups, family=family)
            result = run_alone(gradient_job, estimator, load, draws, limit=OUR_LIMIT)
            labels = name, f"{n_rows:,}", groups.get("g"), f"{draws:,}"
            if not result.finished:
                table.row(*labels, result, *[None] * 5)
                break
            cost = result.report["microseconds"], result.extra_mb
            grown = (
                [a / b for a, b in zip(cost, previous, strict=True)]
                if previous
                else [None] * 2
            )
            table.row(
                *labels,
                result.report["fit"],
                cost[0],
                grown[0],
                cost[1],
                grown[1],
                result.report["reruns"],
            )
            previous = cost
    print("\nA gradient costs the extra time of a longer fit over its extra gradients.")


BENCHMARKS = {
    "reading": reading,
    "workflows": workflows,
    "cold": cold,
    "scaling": scaling,
}
