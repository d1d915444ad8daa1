"""Puts the results for batches together, and shares out long jobs between threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from bayeskit._blas import one_blas_thread
from bayeskit._cores import count_cores
from bayeskit._posterior.batches import Batches, Parts
from bayeskit._problem import Floats, Indices


def gather(parts: Parts, shape: tuple[int, ...]) -> Floats:
    """Put the results for batches back in the order of the rows."""
    result = np.empty(shape)
    for batch, values in parts:
        result[batch.positions] = values
    return result


def gather_in_threads(
    work: Callable[[Batches], Parts],
    batches: Batches,
    row_shape: tuple[int, ...],
    task_rows: int,
    n_jobs: int | None,
) -> Floats:
    """Gather the work on all rows, in tasks that are the same for any ``n_jobs``."""
    if batches.n_rows <= task_rows:
        return gather(work(batches), (batches.n_rows, *row_shape))
    result, interrupted = np.empty((batches.n_rows, *row_shape)), Event()

    def run(rows: Indices) -> None:
        for batch, values in work(batches.take(rows)):
            if interrupted.is_set():
                return
            result[rows[batch.positions]] = values

    tasks = np.array_split(np.arange(len(result)), -(-len(result) // task_rows))
    n_threads = count_cores(n_jobs)
    if n_threads == 1:
        list(map(run, tasks))
    else:
        # BLAS's own threads would only compete with these.
        with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
            try:
                list(pool.map(run, tasks))
            finally:
                interrupted.set()  # or Ctrl-C would wait for the running tasks
    return result
