"""A fit that is stopped, or cannot run, says why and leaves nothing behind."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from bayeskit._nuts import executable
from tests.small_fits import (
    IGNORE_CONVERGENCE,
    chains_of,
    draws_for,
    endless_model,
    is_live_chain,
    quick_model,
    table,
)

pytestmark = pytest.mark.filterwarnings(IGNORE_CONVERGENCE)

ROOT = Path(__file__).parents[1]
PATIENCE = 120  # seconds; only a hang takes so long
ENDLESS_FIT = """
import os, signal, time
from tests.small_fits import endless_model, table

def fork_a_bystander(*_):
    if os.fork() == 0:
        print("forked", flush=True)
        time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGUSR1, fork_a_bystander)
endless_model().fit(*table())
"""


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch):
    """A temporary folder with an awkward name, which every test must leave empty."""
    folder = tmp_path / "temp, é=1 'x'.d"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())
    assert not chains_of()


@pytest.fixture
def sampler(tmp_path, monkeypatch):
    """A private copy of the executable, to be damaged."""
    folder = shutil.copytree(executable.FOLDER, tmp_path / "my bin")
    (folder / executable.BASELINE_PROGRAM).unlink(missing_ok=True)
    shutil.copy(executable.find_executable(), folder / executable.PROGRAM)
    monkeypatch.setattr(executable, "FOLDER", folder)
    return folder / executable.PROGRAM


@pytest.fixture
def busy_python(temporary_folder):
    """A Python process in the middle of a fit, and its chains."""
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS_FIT],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as python:
        try:
            wait_until(lambda: len(chains_of(python.pid)) == 2)
            wait_until(lambda: not list(temporary_folder.iterdir()))
            yield python, chains_of(python.pid)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(python.pid, signal.SIGKILL)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome


@contextmanager
def files_limited_to(size):
    """Make writes fail past a size, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["terminal", "python alone"])
def test_ctrl_c_ends_the_fit_and_its_chains(busy_python, send):
    python, chains = busy_python
    send(python.pid, signal.SIGINT)
    _, errors = python.communicate(timeout=PATIENCE)
    assert errors.rstrip().endswith(b"KeyboardInterrupt")
    assert not any(chain.is_running() for chain in chains)
    with pytest.raises(ProcessLookupError):  # no waiting chain has started either
        os.killpg(python.pid, 0)


def test_chains_die_with_python_even_if_a_fork_of_it_lives(busy_python):
    python, chains = busy_python
    python.send_signal(signal.SIGUSR1)
    assert python.stdout.readline() == b"forked\n"
    assert all(map(is_live_chain, chains))
    python.kill()
    wait_until(lambda: not any(map(is_live_chain, chains)))


@pytest.mark.parametrize(
    ("fatal", "message"),
    [
        (signal.SIGKILL, "killed by signal 9.*memory"),
        (signal.SIGILL, "Illegal instruction.*BAYESKIT_CPU=baseline"),
    ],
)
def test_a_killed_chain_ends_the_fit_with_the_cause(fatal, message):
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(endless_model().fit, *table())
        chain = wait_until(chains_of)[0]
        chain.rlimit(psutil.RLIMIT_CORE, (0, 0))
        chain.send_signal(fatal)
        with pytest.raises(RuntimeError, match=message):
            fit.result(PATIENCE)


@pytest.mark.parametrize("room", [100, 50_000], ids=["for the data", "for the draws"])
def test_running_out_of_room_names_the_folder(room, temporary_folder):
    with files_limited_to(room), pytest.raises(OSError, match="set TMPDIR") as caught:
        quick_model(n_draws=2000).fit(*table())
    assert caught.value.errno == errno.EFBIG
    assert temporary_folder.name in str(caught.value)


def test_a_chain_whose_writes_fail_in_silence_names_the_folder(sampler):
    # A full disk, unlike a limit on size, sends no signal: Stan carries on.
    real = sampler.rename(sampler.with_name("real"))
    sampler.write_text(f"#!/bin/sh\ntrap '' XFSZ\nexec '{real}' \"$@\"\n")
    sampler.chmod(0o755)
    with files_limited_to(50_000), pytest.raises(OSError, match="set TMPDIR"):
        quick_model(n_draws=2000).fit(*table())


def test_a_lost_execute_bit_names_the_file_and_the_cure(sampler):
    sampler.chmod(0o644)
    with pytest.raises(PermissionError, match=r"chmod \+x '.*my bin/model'"):
        quick_model().fit(*table())


def test_a_missing_executable_asks_for_a_reinstall(sampler):
    sampler.unlink()
    with pytest.raises(FileNotFoundError, match=r"my bin/model.*Reinstall"):
        quick_model().fit(*table())


def test_a_missing_library_is_named(sampler):
    sampler.write_bytes(sampler.read_bytes().replace(b"libtbb.", b"libxyz."))
    with pytest.raises(RuntimeError, match=r"(?s)could not load a library.*libxyz"):
        quick_model().fit(*table())


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("last words", 0, "without all its draws"),
        ("last words", 70, "exit status 70"),
        ("std::bad_alloc", 1, "ran out of memory"),
        ("Initialization failed", 1, "no point to start from"),
    ],
)
def test_a_chain_that_ends_without_draws_is_quoted(sampler, words, status, cause):
    sampler.write_text(f"#!/bin/sh\necho {words}\nexit {status}\n")
    with pytest.raises(RuntimeError, match=f"(?s){cause}.*{words}"):
        quick_model().fit(*table())


def test_a_failed_fit_leaves_no_half_fitted_estimator(sampler):
    X, y = table()
    fresh, used = quick_model(), quick_model().fit(X, y)
    before = used.predict_proba(X)
    sampler.chmod(0o644)
    for model in (fresh, used):
        with pytest.raises(PermissionError):
            model.fit(X[:, :2], y.astype(str))
    with pytest.raises(NotFittedError):
        fresh.predict(X)
    assert_array_equal(used.predict_proba(X), before)
    assert list(used.classes_) == [False, True]


def test_an_old_processor_gets_the_baseline_build(sampler, monkeypatch):
    sampler.rename(sampler.with_name(executable.BASELINE_PROGRAM))
    monkeypatch.setattr(executable, "has_x86_64_v3", lambda: False)
    assert quick_model().fit(*table()).coef_[0, 1] > 0
    monkeypatch.setattr(executable, "has_x86_64_v3", lambda: True)
    assert executable.find_executable() == sampler


def test_the_surroundings_do_not_change_a_fit(tmp_path, monkeypatch):
    expected = draws_for(0)
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    monkeypatch.setenv("STAN_NUM_THREADS", "8")
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    monkeypatch.setenv("PATH", "")
    stdin = os.dup(0)
    os.close(0)
    try:
        assert_array_equal(draws_for(0), expected)
    finally:
        os.dup2(stdin, 0)
        os.close(stdin)
