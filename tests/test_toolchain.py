"""A build that cannot go ahead says what is missing and how to get it."""

import pytest

from stan import toolchain
from stan.cmdstan import BuildError, cache_folder, find_cmdstan


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in ("HOME", "PATH", "BAYESKIT_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("CMDSTAN", "CXX", "BAYESKIT_CPU"):
        monkeypatch.delenv(name, raising=False)


def cmdstan_of_version(version, home):
    folder = home / ".cmdstan" / f"cmdstan-{version}"
    folder.mkdir(parents=True)
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


def test_without_conda_or_a_compiler_both_ways_out_are_named():
    with pytest.raises(BuildError, match=r"make, c\+\+.*micromamba.*CMDSTAN"):
        find_cmdstan()


def test_the_newest_cmdstan_is_taken_unless_one_is_chosen(tmp_path, monkeypatch):
    old, chosen, newest = (
        cmdstan_of_version(version, tmp_path)
        for version in ("2.9.0", "2.37.0", "2.39.0")
    )
    assert find_cmdstan().folder == newest
    monkeypatch.setenv("CMDSTAN", str(chosen))
    assert find_cmdstan().folder == chosen
    monkeypatch.setenv("CMDSTAN", str(old))
    with pytest.raises(BuildError, match=r"2\.37 or later"):
        find_cmdstan()


def test_a_cache_that_make_cannot_use_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYESKIT_CACHE", str(tmp_path / "my cache"))
    with pytest.raises(BuildError, match="Set BAYESKIT_CACHE"):
        cache_folder()


def test_the_processor_can_be_overridden(monkeypatch):
    monkeypatch.setenv("BAYESKIT_CPU", "baseline")
    assert "-march" not in toolchain.tuned_flags().compiler
    monkeypatch.setenv("BAYESKIT_CPU", "avx")
    with pytest.raises(BuildError, match="native, baseline or portable"):
        toolchain.tuned_flags()
