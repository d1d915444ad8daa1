"""A process of its own for each contestant, which a time limit can end.

A job is a function that does the untimed set-up and returns two more: ``run()``, which
is timed, and ``report(result)``, whose value is sent back.
"""

import os
import time
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor

PREPARATION_LIMIT = 600
POLL_SECONDS = 0.02
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}

_state = {}  # of the worker process


@dataclass(frozen=True)
class Outcome:
    seconds: float | None = None  # the limit, if it was reached
    timed_out: bool = False
    error: str | None = None
    report: object = None
    peak_mb: float | None = None  # of the process and its children
    extra_mb: float | None = None  # the same, beyond what the set-up left

    @property
    def finished(self):
        return not self.timed_out and self.error is None

    def __str__(self):
        if self.error:
            return f"failed: {self.error}"
        return f"{'> ' * self.timed_out}{self.seconds:.3g} s"


def first_line(error):
    return f"{type(error).__name__}: {error}".splitlines()[0][:120]


def _prepare(job, arguments):
    # Loky would replace a process that has grown, and the prepared job with it.
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")
    _state.clear()
    _state["run"], _state["report"] = job(*arguments)
    return os.getpid()


def _run():
    start = time.perf_counter()
    _state["result"] = _state["run"]()
    return time.perf_counter() - start


def _report():
    return _state["report"](_state["result"])


def _resident_mb(process):
    total = 0
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total / 1e6


class Worker:
    """Keeps its process, and so its imports, from job to job until one goes wrong."""

    def __init__(self, environment=None):
        self._environment = environment or {}
        self._pool = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._folder.cleanup()
            self._pool = None

    def prepare(self, job, *arguments):
        """Start a job's set-up, and return its future."""
        if not self._pool:
            self._folder = TemporaryDirectory()
            environment = self._environment | {"TMPDIR": self._folder.name}
            self._pool = ProcessPoolExecutor(1, env=environment)
        self._prepared = self._pool.submit(_prepare, job, arguments)
        return self._prepared

    def run(self, limit, watch_memory=False):
        """Time the prepared job."""
        try:
            outcome = self._time(limit, watch_memory)
        except Exception as error:
            outcome = Outcome(error=first_line(error))
        if not outcome.finished:
            self.stop()
        return outcome

    def _time(self, limit, watch_memory):
        process = psutil.Process(self._prepared.result(PREPARATION_LIMIT))
        peak = before = _resident_mb(process)
        deadline = time.perf_counter() + limit
        running = self._pool.submit(_run)
        while not wait([running], POLL_SECONDS if watch_memory else limit).done:
            if time.perf_counter() >= deadline:
                return Outcome(seconds=limit, timed_out=True)
            peak = max(peak, _resident_mb(process))
        seconds = running.result()
        peak = max(peak, _resident_mb(process))
        memory = {"peak_mb": peak, "extra_mb": peak - before} if watch_memory else {}
        return Outcome(seconds, report=self._pool.submit(_report).result(), **memory)


def run_alone(job, *arguments, limit, environment=None):
    """Time a job in a new process, and watch its memory."""
    with Worker(environment) as worker:
        worker.prepare(job, *arguments)
        return worker.run(limit, watch_memory=True)
