"""Keeps linear algebra on one thread, for the sampler's data and for our own threads.

NUTS amplifies the last bit of its data, and sums round differently when threads share
them. On one thread a seeded fit is the same in a worker as in the main process. Idle
BLAS threads also spin for a while, which would take cores from the chains.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit holds for the whole process, so threads take turns to set and restore it.
_turn = threading.Lock()


def _forget_other_threads() -> None:
    global _turn
    _turn = threading.Lock()


os.register_at_fork(after_in_child=_forget_other_threads)
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, then restore the user's setting."""
    with _turn, _controller().limit(limits=1, user_api="blas"):
        yield
