"""Searches and comparisons on a Dask cluster equal their serial runs."""

import joblib
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.model_selection import GridSearchCV

import bayeskit as bk
from bayeskit._cores import count_cores
from tests.small_fits import IGNORE_CONVERGENCE, table

pytestmark = pytest.mark.filterwarnings(IGNORE_CONVERGENCE)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def on_cluster(client, work):
    def tasks_run():
        return sum(
            client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        )

    before = tasks_run()
    with joblib.parallel_config("dask"):
        result = work(n_jobs=-1)
    assert tasks_run() > before
    return result


@pytest.fixture(params=["nuts", "approx"])
def model(request):
    return bk.HierarchicalLogisticRegression(
        0, inference=request.param, n_chains=2, n_draws=100, random_state=0
    )


def test_a_search_equals_the_serial_one(client, model):
    def search(n_jobs):
        grid = {"prior_scale": [0.1, 2.5]}
        found = GridSearchCV(
            model,
            grid,
            scoring="neg_log_loss",
            cv=2,
            n_jobs=n_jobs,
            error_score="raise",
        )
        return found.fit(*table()).cv_results_["mean_test_score"]

    assert_array_equal(on_cluster(client, search), search(n_jobs=1))


def test_a_comparison_equals_the_serial_one(client, model):
    def compare(n_jobs):
        models = {
            "groups": model,
            "flat": bk.BayesianLogisticRegression(random_state=0),
        }
        scores = bk.compare(models, *table(), cv=2, n_jobs=n_jobs).table
        return scores.drop(columns="fit_time")

    assert_frame_equal(on_cluster(client, compare), compare(n_jobs=1), check_exact=True)


def test_each_task_runs_one_chain_at_a_time(client):
    assert client.submit(count_cores, None).result() == 1
