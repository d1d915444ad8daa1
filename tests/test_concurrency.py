"""Fits do not disturb each other, or the program around them."""

import gc
import logging
import multiprocessing
import os
import pickle
import random
import tempfile
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import bayeskit as bk
from tests.small_fits import (
    IGNORE_CONVERGENCE,
    chains_of,
    draws_for,
    quick_model,
    table,
)

pytestmark = pytest.mark.filterwarnings(
    IGNORE_CONVERGENCE, "ignore:.*multi-threaded, use of fork:DeprecationWarning"
)

SEEDS = range(50)  # in each of four ways: 200 fits
MEMORY_SLACK = 10_000_000


def in_threads(seeds):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(draws_for, seeds))


def in_forks(seeds):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        return pool.map_async(draws_for, seeds).get(600)


def in_loky_workers(seeds):
    return joblib.Parallel(2)(joblib.delayed(draws_for)(seed) for seed in seeds)


def in_joblib_threads(seeds):
    with joblib.parallel_config("threading"):
        return in_loky_workers(seeds)


def process_state():
    """All that a fit must leave as it found it."""
    root = logging.getLogger()
    return {
        "logging": (root.level, root.handlers[:], logging.root.manager.disable),
        "warning filters": warnings.filters[:],
        "environment": dict(os.environ),
        "random": random.getstate(),
        "numpy random": pickle.dumps(np.random.get_state()),  # noqa: NPY002
        "numpy errors": np.geterr(),
        "BLAS threads": [pool["num_threads"] for pool in threadpool_info()],
        "folder": os.getcwd(),
    }


@pytest.fixture(scope="module")
def serial():
    return [draws_for(seed) for seed in SEEDS]


@pytest.mark.parametrize(
    "run", [in_threads, in_forks, in_loky_workers, in_joblib_threads]
)
def test_concurrent_fits_equal_serial_ones(run, serial):
    assert_array_equal(run(SEEDS), serial)


def test_threads_leave_files_memory_and_global_state_flat(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    python = psutil.Process()
    in_threads(range(8))
    gc.collect()
    state, files, memory = process_state(), python.num_fds(), python.memory_info().rss
    in_threads(SEEDS)
    assert python.num_fds() <= files
    gc.collect()
    assert python.memory_info().rss < memory + MEMORY_SLACK
    assert process_state() == state
    assert not list(tmp_path.iterdir())
    assert not chains_of()


def test_a_fit_does_not_wait_for_forks_made_while_it_runs(serial):
    context = multiprocessing.get_context("fork")
    release = context.Event()
    forks = [context.Process(target=release.wait) for _ in range(10)]
    with ThreadPoolExecutor(1) as pool:
        fits = pool.submit(in_threads, SEEDS[:10])
        try:
            for fork in forks:
                fork.start()
                fork.join(0.02)
            assert_array_equal(fits.result(120), serial[:10])
        finally:
            release.set()
    for fork in forks:
        fork.join()


@pytest.mark.parametrize("inference", ["nuts", "approx"])
def test_a_default_fit_is_silent_and_changes_nothing(inference, capfd, caplog):
    caplog.set_level(logging.DEBUG)
    state, threads = process_state(), set(threading.enumerate())
    X, y = table()
    bk.HierarchicalLogisticRegression(0, inference=inference).fit(X, y).predict(X)
    assert process_state() == state
    assert set(threading.enumerate()) <= threads
    assert capfd.readouterr() == ("", "")
    assert not caplog.records


@pytest.mark.parametrize(
    "model",
    [
        bk.BayesianLogisticRegression(),
        bk.HierarchicalLogisticRegression(0, varying_slopes=[1]),
        bk.HierarchicalLinearRegression(0),
    ],
    ids=["flat", "slopes", "linear"],
)
def test_draws_depend_on_neither_cores_nor_the_progress_bar(model):
    X, y = table(n_rows=301)
    model.set_params(n_chains=3, n_draws=100, random_state=0)

    def draws(**options):
        return model.set_params(**options).fit(X, y).posterior_["coef"]

    expected = draws(n_jobs=1)
    assert not np.array_equal(expected[0], expected[1])
    assert_array_equal(draws(n_jobs=2), expected)
    assert_array_equal(draws(n_jobs=8, verbose=True), expected)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert_array_equal(draws(n_jobs="auto", verbose=False), expected)
    finally:
        os.sched_setaffinity(0, cores)


def test_a_forced_progress_bar_is_shown_and_then_erased(capfd):
    threads = set(threading.enumerate())
    quick_model(verbose=True).fit(*table())
    out, err = capfd.readouterr()
    assert not out
    assert "Sampling" in err
    assert "\n" not in err
    assert not err.rstrip("\r").split("\r")[-1].strip()
    assert set(threading.enumerate()) <= threads
