"""How many chains run at once, and when a progress bar appears."""

import multiprocessing
import sys

import joblib
import pytest

from bayeskit._cores import count_cores
from bayeskit._nuts import progress


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(
    ("n_jobs", "cores"), [(None, 8), (3, 3), (20, 20), (-1, 8), (-3, 6), (-20, 1)]
)
def test_n_jobs_is_read_as_in_joblib(n_jobs, cores):
    assert count_cores(n_jobs) == cores


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(("n_workers", "cores"), [(1, 8), (2, 1)])
def test_joblib_threads_take_a_core_each(n_workers, cores):
    tasks = [joblib.delayed(count_cores)(None)]
    assert joblib.Parallel(n_workers, backend="threading")(tasks) == [cores]


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
def test_pool_workers_take_a_core_each_unless_told_otherwise():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(count_cores, [None, 4]) == [1, 4]


def test_loky_workers_take_their_share():
    def on_eight_cores():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(joblib, "cpu_count", lambda: 8)
            return count_cores(None)

    with joblib.parallel_config("loky", inner_max_num_threads=3):
        assert joblib.Parallel(2)([joblib.delayed(on_eight_cores)()]) == [3]


@pytest.mark.parametrize(
    ("place", "verbose", "seconds", "shown"),
    [
        ("terminal", None, 0, False),
        ("terminal", None, 5, True),
        ("notebook", None, 5, True),
        ("log file", None, 5, False),
        ("worker", None, 5, False),
        ("terminal", False, 5, False),
        ("log file", True, 0, True),
    ],
)
def test_when_the_bar_appears(place, verbose, seconds, shown, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place in ("terminal", "worker"))
    monkeypatch.setattr(progress, "in_worker", lambda: place == "worker")
    monkeypatch.setattr(progress, "QUIET_SECONDS", progress.QUIET_SECONDS - seconds)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    bar = progress.Progress(10, verbose)
    bar.show(4)
    bar.close()
    assert ("4/10" in capsys.readouterr().err) == shown
