"""The progress bar of a run of chains."""

import sys
import threading
import time
from typing import Any

from bayeskit._cores import in_worker

QUIET_SECONDS = 2.0


class Progress:
    """A bar that appears as ``verbose`` asks, and is gone once closed."""

    def __init__(self, total: int, verbose: bool | None) -> None:
        self._total = total
        self._wanted = _is_watched() if verbose is None else verbose
        self._due = time.monotonic() + (0 if verbose else QUIET_SECONDS)
        self._bar: Any = None

    def show(self, done: int) -> None:
        """Report the number of iterations done so far."""
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif self._wanted and time.monotonic() >= self._due:
            self._bar = _open_bar(done, self._total)

    def close(self) -> None:
        """Erase the bar."""
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    in_terminal = sys.stderr is not None and sys.stderr.isatty()
    return (in_terminal or "ipykernel" in sys.modules) and not in_worker()


def _open_bar(done: int, total: int) -> Any:
    from tqdm import tqdm  # most fits end before they need it

    class Bar(tqdm):
        monitor_interval = 0  # the monitor is a thread that would outlive the fit

    # The default lock would fix multiprocessing's start method for the whole program.
    Bar.set_lock(threading.RLock())
    return Bar(desc="Sampling", initial=done, total=total, leave=False, miniters=1)
