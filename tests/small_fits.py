"""Quick fits for the tests of processes, faults and concurrency."""

import numpy as np
import psutil

import bayeskit as bk

# A few short chains rarely pass the diagnostics, which these tests are not about.
IGNORE_CONVERGENCE = "ignore::sklearn.exceptions.ConvergenceWarning"


def table(seed=0, n_rows=150):
    """A group column, three predictors, and two classes."""
    rng = np.random.default_rng(seed)
    group = rng.integers(6, size=n_rows)
    X = rng.normal(size=(n_rows, 3))
    y = X[:, 0] + rng.normal(size=6)[group] + rng.logistic(size=n_rows) > 0
    return np.column_stack([group, X]), y


def quick_model(**options):
    return bk.BayesianLogisticRegression(
        **{"n_chains": 2, "n_draws": 100, "random_state": 0, **options}
    )


def endless_model(**options):
    """A model that warms up for hours, with chains waiting for a core."""
    return quick_model(n_chains=4, n_jobs=2, n_warmup=10**9, **options)


def draws_for(seed):
    """Draws of a fit with its own data and seed, and each kind of model in turn."""
    groups, inference = [([], "nuts"), (0, "nuts"), (0, "approx")][seed % 3]
    model = bk.HierarchicalLogisticRegression(
        groups, inference=inference, n_chains=2, n_draws=100, random_state=seed
    )
    return model.fit(*table(seed)).posterior_["coef"][..., -1].ravel()


def chains_of(pid=None):
    """The live Stan processes that a process has started."""
    children = psutil.Process(pid).children()
    return [child for child in children if is_live_chain(child)]


def is_live_chain(process):
    try:
        return "method=sample" in process.cmdline()
    except psutil.NoSuchProcess:
        return False
