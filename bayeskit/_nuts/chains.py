"""Runs the chains of the Stan program and collects their draws."""

import selectors
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from bayeskit._cores import count_cores
from bayeskit._nuts.executable import find_executable
from bayeskit._nuts.process import ChainProcess
from bayeskit._nuts.progress import Progress
from bayeskit._nuts.settings import Settings
from bayeskit._nuts.stan_io import STATS, DrawsReader, encode_data
from bayeskit._problem import Floats

_MAX_DEPTH = 10


@dataclass(frozen=True)
class Run:
    """How the sampler is tuned for one attempt."""

    n_warmup: int
    target_accept: float
    step_size: float  # where adaptation starts
    adapt_metric: bool  # a diagonal metric, learned in warm-up; otherwise the identity
    init_radius: float
    thin: int  # iterations for each kept draw
    seed: int
    inverse_metric: Floats | None = None  # given one, warm-up adapts nothing


@dataclass(frozen=True)
class Chains:
    """The kept draws of the Stan program."""

    values: Floats  # (chain, draw, column), without the raw parameters
    stats: dict[str, Any]  # (chain, draw) arrays, named as in Draws.sample_stats
    inverse_metric: Floats | None  # the mean over chains, unless it is the identity


def run_chains(data: dict[str, Any], run: Run, settings: Settings) -> Chains:
    """Sample from the Stan program, given the numbers and arrays of its data block."""
    shape = (settings.n_chains, settings.n_draws)
    stats = np.empty((*shape, len(STATS)))
    values, metrics = None, {}
    if run.inverse_metric is not None:
        data = data | {"inv_metric": run.inverse_metric}
    with ExitStack() as cleanup:
        for chain, file in _finished_chains(encode_data(data), run, settings, cleanup):
            reader = DrawsReader(file)
            if values is None:
                values = np.empty((*shape, reader.n_values))
            reader.read_into(stats[chain], values[chain])
            if reader.inverse_metric is not None:
                metrics[chain] = reader.inverse_metric
    assert values is not None
    metric = np.mean([metrics[c] for c in sorted(metrics)], axis=0) if metrics else None
    return Chains(values, _label(stats), metric)


def _finished_chains(
    data: bytes, run: Run, settings: Settings, cleanup: ExitStack
) -> Iterator[tuple[int, IO[bytes]]]:
    """Keep the cores busy, and yield each chain's number and CSV file as it ends.

    Every chain has a process of its own. Vectorised sums round according to where
    their operands lie in memory, so chains that shared one would depend on ``n_jobs``.
    """
    total = settings.n_chains * (run.n_warmup + run.thin * settings.n_draws)
    progress = cleanup.enter_context(closing(Progress(total, settings.verbose)))
    running = cleanup.enter_context(selectors.PollSelector())
    executable = find_executable()
    arguments = _arguments(run, settings.n_draws, len(data))
    processes: list[ChainProcess] = []

    def start_next() -> None:
        chain = len(processes)
        if chain < settings.n_chains:
            release = cleanup.enter_context(ExitStack())
            command = [f"id={chain + 1}", *arguments]
            processes.append(ChainProcess(executable, command, data, release))
            running.register(processes[-1].pipe, selectors.EVENT_READ, (chain, release))

    for _ in range(min(count_cores(settings.n_jobs), settings.n_chains)):
        start_next()
    while running.get_map():
        for event, _ in running.select():
            chain, release = event.data
            if not processes[chain].listen():
                running.unregister(event.fileobj)
                with release, processes[chain].open_draws() as file:
                    start_next()
                    yield chain, file
        progress.show(sum(process.n_iterations for process in processes))


def _arguments(run: Run, n_draws: int, data_bytes: int) -> list[str]:
    # A report wakes Python, but is also how a chain learns that Python is gone. So
    # reports are rare when iterations are quick.
    refresh = min(max(4_000_000 // data_bytes, 1), 100)
    return f"""
        data file=data.json init={run.init_radius} random seed={run.seed}
        output file=draws.csv refresh={refresh} sig_figs=9
        method=sample num_samples={n_draws * run.thin} thin={run.thin}
        num_warmup={run.n_warmup}
        adapt {_adaptation(run)}
        algorithm=hmc stepsize={run.step_size}
        {_metric(run)}
        engine=nuts max_depth={_MAX_DEPTH}
    """.split()


def _metric(run: Run) -> str:
    if run.inverse_metric is not None:
        return "metric=diag_e metric_file=data.json"
    return "metric=diag_e" if run.adapt_metric else "metric=unit_e"


def _adaptation(run: Run) -> str:
    if run.n_warmup == 0 or run.inverse_metric is not None:
        return "engaged=0"
    # Stan's default windows need 150 iterations; with fewer it never adapts the metric.
    first = min(run.n_warmup * 15 // 100, 75)
    last = min(run.n_warmup // 4, 50)
    window = min(run.n_warmup - first - last, 25)
    return (
        f"delta={run.target_accept} init_buffer={first} window={window} "
        f"term_buffer={last}"
    )


def _label(table: Floats) -> dict[str, Any]:
    types = {"tree_depth": np.int64, "n_steps": np.int64, "diverging": np.bool_}
    stats: dict[str, Any] = {
        name: table[..., column].astype(types.get(name, np.float64))
        for column, name in enumerate(STATS)
    }
    stats["reached_max_treedepth"] = stats["tree_depth"] >= _MAX_DEPTH
    return stats
