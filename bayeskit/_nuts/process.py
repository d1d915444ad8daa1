"""One chain's process, arranged so that nothing outlives Python.

The data and the draws are nameless temporary files, which the system reclaims however
Python ends. The chain reports its progress into a pipe, so it dies of SIGPIPE at its
next report once Python is gone.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from bayeskit._nuts import faults
from bayeskit._nuts.stan_io import is_complete

_DESCRIPTORS = "/proc/self/fd" if sys.platform == "linux" else "/dev/fd"
_ITERATION = re.compile(rb"Iteration: *(\d+)")
_CONSOLE_BYTES = 2**16

# A fork that kept a pipe's writing end would make us wait for it, and one that kept
# the reading end would keep the chain alive. So forks wait while a chain starts, and
# then close what they inherit.
_starting = threading.RLock()
_private_files: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def _close_inherited_files() -> None:
    for file in list(_private_files):
        file.close()
    _starting.release()


os.register_at_fork(
    before=_starting.acquire,
    after_in_parent=_starting.release,
    after_in_child=_close_inherited_files,
)


class ChainProcess:
    """A running chain. Closing ``cleanup`` ends it and frees all that it holds."""

    def __init__(
        self, executable: Path, arguments: list[str], data: bytes, cleanup: ExitStack
    ) -> None:
        self.n_iterations = 0
        self._executable = executable
        self._console = b""
        with _starting, ExitStack() as inputs:
            with faults.naming_the_temporary_folder():
                self._folder = Path(tempfile.mkdtemp(prefix="bayeskit-"))
                cleanup.callback(shutil.rmtree, self._folder, ignore_errors=True)
                self._draws = cleanup.enter_context(tempfile.TemporaryFile(buffering=0))
                source = inputs.enter_context(_file_holding(data))
                # Stan insists on these suffixes. The names are relative, as it cannot
                # take a path with a comma.
                links = {
                    "data.json": _lend(source, inputs),
                    "draws.csv": _lend(self._draws, inputs),
                }
                for name, descriptor in links.items():
                    (self._folder / name).symlink_to(f"{_DESCRIPTORS}/{descriptor}")
            with faults.naming_the_executable(executable):
                self._process = subprocess.Popen(
                    [executable, *arguments],
                    bufsize=0,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=tuple(links.values()),
                    cwd=self._folder,
                    env={**os.environ, "STAN_NUM_THREADS": "1"},
                )
            cleanup.callback(self._stop)
            assert self._process.stdout is not None
            self.pipe = self._process.stdout
            _private_files.update((self.pipe, self._draws))

    def listen(self) -> bool:
        """Take in what the chain has printed; return False once it has ended."""
        text = self.pipe.read(_CONSOLE_BYTES)
        self._console = (self._console + text)[-_CONSOLE_BYTES:]
        if reports := _ITERATION.findall(text):
            if not self.n_iterations:  # Stan has opened its files by now
                shutil.rmtree(self._folder, ignore_errors=True)
            self.n_iterations = int(reports[-1])
        return bool(text)

    def open_draws(self) -> IO[bytes]:
        """Open the CSV file of a chain that has ended, or raise why it failed."""
        status = self._process.wait()
        if status == 0 and is_complete(self._draws):
            return open(self._draws.fileno(), "rb", 2**18, closefd=False)
        # Stan does not say why a write failed, so repeat one to learn the cause.
        with faults.naming_the_temporary_folder():
            self._draws.seek(0, os.SEEK_END)
            for _ in range(2):  # the first may succeed in part
                self._draws.write(bytes(2**16))
        console = self._console.decode(errors="replace")
        raise faults.chain_failure(self._executable, status, console)

    def _stop(self) -> None:
        self._process.kill()
        self.pipe.close()
        self._process.wait()


def _file_holding(content: bytes) -> IO[bytes]:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        file.write(content)
        file.seek(0)
        on_failure.pop_all()
    return file


def _lend(file: IO[bytes], until: ExitStack) -> int:
    """Copy a descriptor past those of the standard streams, which a daemon may lack."""
    descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, 3)
    until.callback(os.close, descriptor)
    return descriptor
