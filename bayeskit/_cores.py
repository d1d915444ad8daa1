"""How many cores a fit or a prediction may use."""

import multiprocessing
import os
import sys

import joblib

# Loky puts a worker's share of the cores in each of these, unless the user set it.
_SHARE_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS")


def count_cores(n_jobs: int | None) -> int:
    """Resolve ``n_jobs`` as joblib does, with None for "auto"."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    usable: int = joblib.cpu_count()  # respects affinity and container quotas
    if n_jobs is not None:
        return max(usable + 1 + n_jobs, 1)
    return min(usable, _worker_share()) if in_worker() else usable


def in_worker() -> bool:
    """Tell whether this is one of several tasks run by joblib, Dask or a pool."""
    return (
        multiprocessing.parent_process() is not None
        or _joblib_depth() > 0
        or _in_dask_task()
    )


def _worker_share() -> int:
    """Only loky tells a worker its share; other pools start a task per core."""
    in_loky = multiprocessing.current_process().name.startswith("LokyProcess")
    if not in_loky or _joblib_depth() > 1:
        return 1
    limits = [os.environ.get(name, "") for name in _SHARE_VARIABLES]
    return max(min((int(text) for text in limits if text.isdecimal()), default=1), 1)


def _joblib_depth() -> int:
    backend, _ = joblib.parallel.get_active_backend()
    return backend.nesting_level or 0


def _in_dask_task() -> bool:
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return False
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True
