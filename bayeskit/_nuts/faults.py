"""Errors that name why a chain could not run, and the cure."""

import shlex
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_REINSTALL = "Reinstall bayeskit on this machine, or use inference='approx'."
_SIGNAL_ADVICE: dict[int, str] = {
    signal.SIGKILL: (
        "The system does this when memory runs out: lower n_jobs, or use "
        "inference='approx'."
    ),
    signal.SIGILL: (
        "It was built for a newer processor than this one. Reinstall bayeskit from "
        "source with the environment variable BAYESKIT_CPU=baseline."
    ),
}
_LOADER_COMPLAINTS = ("shared libraries", "Library not loaded", "not found (required")
_QUOTED_LINES = 8


@contextmanager
def naming_the_temporary_folder() -> Iterator[None]:
    """Explain a failure to write temporary files."""
    folder = tempfile.gettempdir()
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"{error.strerror}: the sampler could not write to the temporary folder "
            f"{folder}. Make room there, or set TMPDIR to another folder before "
            "starting Python.",
        ) from error


@contextmanager
def naming_the_executable(executable: Path) -> Iterator[None]:
    """Explain a failure to start the sampler."""
    try:
        yield
    except OSError as error:
        if error.filename is None:  # out of processes or memory; the file is fine
            raise
        cure = _REINSTALL
        if isinstance(error, PermissionError):
            command = shlex.join(["chmod", "+x", str(executable)])
            cure = (
                f"Restore its execute bit with `{command}`, and check that its file "
                "system is not mounted noexec."
            )
        raise OSError(
            error.errno,
            f"{error.strerror}: the sampler {executable} could not start. {cure}",
        ) from error


def chain_failure(executable: Path, status: int, console: str) -> RuntimeError:
    """Describe a chain that ended without all its draws."""
    if status < 0:
        advice = _SIGNAL_ADVICE.get(-status, "")
        cause = (
            f"was killed by signal {-status} ({signal.strsignal(-status)}). {advice}"
        )
    elif any(complaint in console for complaint in _LOADER_COMPLAINTS):
        cause = f"could not load a library. {_REINSTALL}"
    elif "bad_alloc" in console:
        cause = "ran out of memory. Lower n_jobs, or use inference='approx'."
    elif "Initialization failed" in console:
        cause = (
            "found no point to start from. Narrow the priors (prior_scale, "
            "group_prior_scale), or lower the largest weights."
        )
    elif status == 0:
        cause = (
            "stopped early, without all its draws. The temporary folder "
            f"{tempfile.gettempdir()} may have been full for a time."
        )
    else:
        cause = f"stopped early, with exit status {status}."
    lines = [line for line in console.splitlines() if line.strip()]
    last_words = "".join(f"\n  {line}" for line in lines[-_QUOTED_LINES:])
    quote = f"\nIts last output:{last_words}" if lines else ""
    return RuntimeError(f"The sampler {executable} {cause.strip()}{quote}")
