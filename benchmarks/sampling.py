"""Effective draws per second of exact samplers, on the same models and priors."""

import warnings
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from statistics import geometric_mean
from unittest import SkipTest

import arviz as az
import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from benchmarks import table
from benchmarks.samplers import N_CHAINS, N_CORES
from benchmarks.worker import ONE_THREAD, PREPARATION_LIMIT, Worker
from benchmarks.workloads import WORKLOADS
from tests import datasets
from tests.reference.model import describe, raw_draws

BENCHMARKS = WORKLOADS
# Each peer's module, and the further arguments of its ``prepare``.
SAMPLERS = {
    "stan": ("with_stan",),
    "numpyro": ("with_numpyro",),
    "nutpie-low-rank": ("with_nutpie", True),
    "nutpie": ("with_nutpie", False),
}
OUR_LIMIT = 600
# Posterior means further apart than this, in Monte Carlo errors, are marked.
DISAGREEMENT = 5.0


@dataclass(frozen=True)
class Quality:
    """A sample's worth, over the intercept, the coefficients and the sds."""

    ess: np.ndarray  # the smallest bulk and tail ESS
    mean: np.ndarray
    error: np.ndarray
    n_divergent: int
    remark: str = ""


def assess(draws, n_divergent, remark=""):
    names = sorted(name for name in draws if not name.startswith(("effect(", "cor(")))
    arrays = [np.reshape(draws[name], (*draws[name].shape[:2], -1)) for name in names]
    columns = np.moveaxis(np.concatenate(arrays, axis=2), 2, 0)
    bulk = np.array([az.ess(column, method="bulk") for column in columns])
    tail = np.array([az.ess(c, method="tail", prob=(0.05, 0.95)) for c in columns])
    error = columns.std(axis=(1, 2)) / np.sqrt(bulk)
    ess = np.array([bulk.min(), tail.min()])
    return Quality(ess, columns.mean(axis=(1, 2)), error, int(n_divergent), remark)


def our_job(estimator, X, y, n_draws):
    warnings.simplefilter("ignore", ConvergenceWarning)
    settings = {"n_draws": n_draws, "n_jobs": N_CORES, "random_state": 1}
    clone(WORKLOADS["wells"].estimator).set_params(**settings).fit(*datasets.pima())
    estimator.set_params(**settings)

    def report(fitted):
        found = fitted.diagnostics_
        remarks = ["rerun"] * bool(found.n_reruns) + ["not converged"] * (
            not found.converged
        )
        return assess(fitted.posterior_, found.n_divergent, ", ".join(remarks))

    return lambda: estimator.fit(X, y), report


def peer_job(model, n_draws, module, *arguments):
    sampler = import_module(f"benchmarks.samplers.{module}")
    run, read = sampler.prepare(model, n_draws, *arguments)

    def report(result):
        sample = read(result)
        return assess(raw_draws(model, sample), sample.n_divergent)

    return run, report


def rates(outcome, n_draws):
    """Bulk and tail ESS per second; for a run that was cut short, upper bounds."""
    if outcome.finished:
        return outcome.report.ess / outcome.seconds
    total = N_CHAINS * n_draws
    return np.full(2, total * np.log10(total) / outcome.seconds)  # ArviZ's cap on ESS


def cell(outcome, n_draws):
    if outcome is None or outcome.error:
        return outcome
    bulk, tail = map(table.number, rates(outcome, n_draws))
    if outcome.timed_out:
        return f"< {bulk} ({outcome})"
    quality = outcome.report
    divergent = f"{quality.n_divergent} div" if quality.n_divergent else ""
    details = ", ".join(filter(None, [str(outcome), divergent, quality.remark]))
    return f"{bulk} / {tail} ({details})"


def run_peers(model, peers, workers, n_draws, limit):
    def prepare(peer):
        return workers[SAMPLERS[peer][0]].prepare(
            peer_job, model, n_draws, *SAMPLERS[peer]
        )

    # Compile side by side, then time one at a time with the other processes idle.
    first_in_worker = {SAMPLERS[peer][0]: peer for peer in reversed(peers)}.values()
    wait([prepare(peer) for peer in first_in_worker], PREPARATION_LIMIT)
    outcomes = {}
    for peer in peers:
        if peer not in first_in_worker:
            prepare(peer)
        outcomes[peer] = workers[SAMPLERS[peer][0]].run(limit)
    return outcomes


def lead(ours, others, n_draws):
    """Our bulk and tail rates over the best peer's, and whether each is a bound."""
    theirs = np.array([rates(other, n_draws) for other in others])
    bounded = [others[best].timed_out for best in theirs.argmax(axis=0)]
    return rates(ours, n_draws) / theirs.max(axis=0), bounded


def ratio_cells(ratios, bounded):
    return [
        "> " * bool(b) + table.number(r) for r, b in zip(ratios, bounded, strict=True)
    ]


def mean_gap(ours, others):
    """The largest gap between a peer's posterior mean and ours, in errors."""
    gaps = {
        peer: np.max(
            abs(other.report.mean - ours.mean)
            / np.hypot(other.report.error, ours.error)
        )
        for peer, other in others.items()
        if other.finished
    }
    if not gaps:
        return None
    worst = max(gaps, key=gaps.get)
    return f"{gaps[worst]:.1f}" + f" **{worst} disagrees**" * bool(
        gaps[worst] > DISAGREEMENT
    )


def run_workload(name, peers, workers, options):
    """Print a row, and return our lead if there is one to tell."""
    workload, n_draws = WORKLOADS[name], 100 if options.smoke else 1000
    X, y = workload.load()
    if options.smoke:
        X, y = X.iloc[:: 1 + len(X) // 500, :60], y[:: 1 + len(X) // 500]
    workers["ours"].prepare(our_job, workload.estimator, X, y, n_draws)
    ours, others = workers["ours"].run(OUR_LIMIT), {}
    if workload.with_peers:
        model = describe(workload.estimator, X, y)
        others = run_peers(model, peers, workers, n_draws, options.limit)

    simulated = ", simulated" * X.attrs.get("simulated", False)
    cells = [f"{name} ({len(X):,} x {X.shape[1]}{simulated})", cell(ours, n_draws)]
    cells += [cell(others.get(peer), n_draws) for peer in peers]
    ran = [other for other in others.values() if not other.error]
    if not (ours.finished and ran):
        table.row(*cells, None, None, None)
        return None
    result = lead(ours, ran, n_draws)
    table.row(*cells, *ratio_cells(*result), mean_gap(ours.report, others))
    return result


def run_together(names, options):
    peers = [peer for peer in SAMPLERS if peer in options.peers]
    table.start(
        "Smallest bulk / tail ESS per second",
        *["workload", "bayeskit", *peers, "bulk ratio", "tail ratio", "gap in means"],
    )
    leads = []
    with ExitStack() as stack:
        workers = {
            m: stack.enter_context(Worker(ONE_THREAD)) for m, *_ in SAMPLERS.values()
        }
        workers["ours"] = stack.enter_context(Worker())
        for name in names:
            try:
                leads.append(run_workload(name, peers, workers, options))
            except SkipTest as reason:
                table.row(name, f"skipped: {reason}", *[None] * (len(peers) + 3))
    if leads := [found for found in leads if found]:
        ratios, bounded = map(np.array, zip(*leads, strict=True))
        means = ratio_cells(map(geometric_mean, ratios.T), bounded.any(axis=0))
        table.row(
            f"geometric mean of {len(leads)}", *[None] * (len(peers) + 1), *means, None
        )
    print(
        "\nRatios are to the best peer. A peer that reached the time limit is credited "
        "with the largest ESS that ArviZ reports, so a ratio to it is a lower bound. "
        "The gap is the largest between our posterior means and a peer's, in Monte "
        "Carlo standard errors."
    )
