"""The approximate engine beside GPBoost and scikit-learn, each in a new process."""

import pickle
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

import bayeskit as bk
from benchmarks import table
from benchmarks.worker import ONE_THREAD, run_alone
from examples.amazon_access import PAIRS
from tests import datasets
from tests.reference.simulate import outcome, simulate

OUR_LIMIT = 300
Logistic = partial(bk.BayesianLogisticRegression, inference="approx", random_state=0)
GroupLogistic = partial(
    bk.HierarchicalLogisticRegression, inference="approx", random_state=0
)
GroupLinear = partial(
    bk.HierarchicalLinearRegression, inference="approx", random_state=0
)


class GPBoost(BaseEstimator):
    """GPBoost's mixed model with its default settings, and no trees."""

    def __init__(self, groups, likelihood="bernoulli_logit"):
        self.groups = groups
        self.likelihood = likelihood

    def _design(self, X):
        return X.drop(columns=self.groups).assign(intercept=1.0).to_numpy(float)

    def fit(self, X, y):
        import gpboost

        self.model_ = gpboost.GPModel(
            group_data=X[self.groups].to_numpy(), likelihood=self.likelihood
        )
        self.model_.fit(y=np.asarray(y, float), X=self._design(X))
        return self

    def predict_proba(self, X):
        mean = self.model_.predict(
            group_data_pred=X[self.groups].to_numpy(),
            X_pred=self._design(X),
            predict_response=True,
        )["mu"]
        return np.column_stack([1 - mean, mean])


def head(data, n_rows):
    return [part[:n_rows] for part in data]


def fit_job(estimator, load, load_test=None):
    """Time ``fit``, after a small one that pays for imports."""
    warnings.simplefilter("ignore")
    X, y = load()
    stride = max(len(y) // 200, 1)
    clone(estimator).fit(X[::stride], y[::stride])

    def report(model):
        found = {}
        if hasattr(model, "diagnostics_"):
            found["trusted"] = "yes" if model.diagnostics_.converged else "no"
            found["pickle"] = len(pickle.dumps(model)) / 1e6
        if load_test:
            X_test, y_test = load_test()
            probability = model.predict_proba(X_test)[:, 1]
            found["auc"] = f"{roc_auc_score(y_test, probability):.4f}"
            found["log loss"] = f"{log_loss(y_test, probability):.4f}"
        return found

    return lambda: estimator.fit(X, y), report


def predict_job(estimator, load):
    X, y = load()
    estimator.fit(*head((X, y), len(y) // 10))
    return lambda: estimator.predict_proba(X), lambda _: {}


def time_fit(estimator, *loads, limit=OUR_LIMIT, environment=None):
    return run_alone(fit_job, estimator, *loads, limit=limit, environment=environment)


def reported(result, *names):
    return [(result.report or {}).get(name) for name in names]


def amazon_fold(part, smoke):
    X, y = head(datasets.amazon_access(), 2000 if smoke else None)
    rows = next(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))[part]
    return X.iloc[rows], y.iloc[rows]


def amazon(options):
    columns = list(datasets.amazon_access()[0])
    one_hot = partial(make_pipeline, OneHotEncoder(handle_unknown="ignore"))
    models = {
        "bayeskit, eight terms": GroupLogistic(columns),
        f"bayeskit, and {len(PAIRS)} pair terms": GroupLogistic(columns + PAIRS),
    }
    if "sklearn" in options.peers:
        encoder = TargetEncoder(cv=KFold(shuffle=True, random_state=0))
        models |= {
            "one-hot LogisticRegression": one_hot(LogisticRegression(max_iter=1000)),
            "one-hot LogisticRegressionCV": one_hot(
                LogisticRegressionCV(max_iter=1000)
            ),
            "TargetEncoder and boosting": make_pipeline(
                encoder, HistGradientBoostingClassifier(random_state=0)
            ),
        }
    if "gpboost" in options.peers:
        models["GPBoost, eight terms"] = GPBoost(columns)
    table.start(
        "Amazon access: first of five folds, one thread",
        *["model", "fit", "AUC", "log loss", "peak MB", "pickle MB", "trusts itself"],
    )
    loads = [partial(amazon_fold, part, options.smoke) for part in (0, 1)]
    for name, model in models.items():
        # Twice the usual limit, since only a finished fit can be scored.
        result = time_fit(
            model, *loads, limit=2 * options.limit, environment=ONE_THREAD
        )
        scores = reported(result, "auc", "log loss")
        table.row(
            name,
            result,
            *scores,
            result.peak_mb,
            *reported(result, "pickle", "trusted"),
        )


def race(name, ours, theirs, load, options, peer):
    """Print a row of both fit times, the ratio, and our memory."""
    our_result = time_fit(ours, load)
    their_result = (
        time_fit(theirs, load, limit=options.limit) if peer in options.peers else None
    )
    ratio = their_result and table.speedup(our_result, their_result)
    table.row(
        name,
        our_result,
        their_result,
        ratio,
        our_result.peak_mb,
        *reported(our_result, "trusted"),
    )


def start_race(title, peer):
    table.start(
        title,
        "data",
        "bayeskit",
        peer,
        "their time / ours",
        "our peak MB",
        "trusts itself",
    )


def ratings(binary, smoke):
    X, y = head(datasets.insteval(), 2000 if smoke else None)
    return X, y > 3 if binary else y


def insteval(options):
    start_race("InstEval: three crossed terms", "GPBoost")
    groups = ["s", "d", "dept"]
    for name, ours, likelihood in [
        ("rating above 3", GroupLogistic, "bernoulli_logit"),
        ("rating", GroupLinear, "gaussian"),
    ]:
        load = partial(ratings, ours is GroupLogistic, options.smoke)
        race(name, ours(groups), GPBoost(groups, likelihood), load, options, "gpboost")


def dense(n_rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 50))
    return X, outcome(rng, X @ rng.normal(0, 0.2, (50, 1)), "bernoulli")


def race_flat(ours, theirs, title, options):
    start_race(title, type(theirs).__name__)
    for n_rows in [1000] if options.smoke else [1000, 10_000, 100_000, 1_000_000]:
        race(
            f"{n_rows:,} x 50", ours, theirs, partial(dense, n_rows), options, "sklearn"
        )


def one_hot_like(n_rows, n_columns, per_row=20):
    rng = np.random.default_rng(0)
    entries = (
        np.arange(n_rows).repeat(per_row),
        rng.integers(n_columns, size=n_rows * per_row),
    )
    X = sparse.csr_array((np.ones(n_rows * per_row), entries), (n_rows, n_columns))
    return X, outcome(rng, X @ rng.normal(0, 0.3, (n_columns, 1)), "bernoulli")


def growth(options):
    table.start(
        "Growth with size",
        *["task", "time", "peak MB", "MB beyond the input", "trusts itself"],
    )

    def show(name, result):
        table.row(
            name, result, result.peak_mb, result.extra_mb, *reported(result, "trusted")
        )

    sizes = [10_000] if options.smoke else [100_000, 1_000_000]
    grouped = {n: partial(simulate, n, 10, {"g": n // 10}) for n in sizes}
    for n, load in grouped.items():
        show(f"fit {n:,} x 10, {n // 10:,} levels", time_fit(GroupLogistic("g"), load))
    for n in sizes:
        load = partial(one_hot_like, n // 10, n // 50)
        show(f"fit sparse {n // 10:,} x {n // 50:,}", time_fit(Logistic(), load))
    for n, load in grouped.items():
        result = run_alone(predict_job, GroupLogistic("g"), load, limit=OUR_LIMIT)
        show(f"predict {n:,} x 10, {n // 10:,} levels", result)


BENCHMARKS = {
    "amazon": amazon,
    "insteval_approx": insteval,
    "flat": partial(
        race_flat, Logistic(), LogisticRegression(solver="newton-cholesky"), "Flat data"
    ),
    "flat_learned": partial(
        race_flat,
        Logistic(prior_scale="learn"),
        LogisticRegressionCV(),
        "Flat data, learned prior scale",
    ),
    "growth": growth,
}
