"""Finds CmdStan, or installs it in a cache outside the checkout."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cmdstanpy
import platformdirs
from filelock import FileLock

OLDEST_VERSION = (2, 37)
INSTALLED_VERSION = "2.39.0"
_CONDA_CLIENTS = ("micromamba", "mamba", "conda")
_HOW_TO_GET_IT = (
    "Put micromamba, mamba or conda on PATH, which brings CmdStan and a compiler; or "
    "install make and a C++ compiler, and set CMDSTAN to a CmdStan 2.37 or later."
)


class BuildError(RuntimeError):
    """A Stan program could not be built."""


@dataclass(frozen=True)
class CmdStan:
    """An installation of CmdStan."""

    folder: Path
    launcher: tuple[str, ...] = ()  # runs a command where its compiler is set up

    @property
    def version(self) -> tuple[int, ...]:
        """The version, or nothing if the folder holds no CmdStan."""
        makefile = self.folder / "makefile"
        text = makefile.read_text() if makefile.exists() else ""
        found = re.search(r"CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", text)
        return tuple(map(int, found.groups())) if found else ()

    @property
    def strip(self) -> str:
        """The toolchain's strip: conda's has the target's name in front."""
        in_conda = self.folder.parent.glob("*-conda-linux-gnu-strip")
        return str(next(in_conda, "strip"))

    def make(self, *arguments: str) -> None:
        """Run make on CmdStan's makefile."""
        if not self.launcher:
            _require_compiler()
        run([*self.launcher, "make", "-j2", "-C", self.folder, *arguments])


def run(command: Sequence[str | Path]) -> str:
    """Return a command's output, or raise with the end of it."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        shown = " ".join(map(str, command))
        raise BuildError(f"`{shown}` failed:\n{done.stdout[-6000:]}")
    return done.stdout


def cache_folder() -> Path:
    """Return the folder that keeps toolchains and compiled programs."""
    chosen = os.environ.get("BAYESKIT_CACHE") or platformdirs.user_cache_dir("bayeskit")
    folder = Path(chosen).absolute()
    if re.search(r"[\s,:#%$]", str(folder)):
        raise BuildError(
            f"make cannot build in {str(folder)!r}. Set BAYESKIT_CACHE to a folder "
            "whose path has no space and none of the characters , : # % $."
        )
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def find_cmdstan() -> CmdStan:
    """Take the user's CmdStan; else one from conda-forge; else download one."""
    if chosen := os.environ.get("CMDSTAN"):
        own = CmdStan(Path(chosen).absolute())
        if own.version < OLDEST_VERSION:
            raise BuildError(
                f"CMDSTAN is {chosen!r}, which is no CmdStan 2.37 or later. Point it "
                "to one, or unset it."
            )
        return own
    usual = [CmdStan(folder) for folder in Path.home().glob(".cmdstan/cmdstan-*")]
    if recent := [found for found in usual if found.version >= OLDEST_VERSION]:
        return max(recent, key=lambda found: found.version)
    with FileLock(cache_folder() / "install.lock"):
        client = next(filter(None, map(shutil.which, _CONDA_CLIENTS)), None)
        return _from_conda_forge(client) if client else _from_github()


def _from_conda_forge(client: str) -> CmdStan:
    prefix = cache_folder() / f"conda-{INSTALLED_VERSION}"
    finished = prefix / "installed"
    if not finished.exists():
        shutil.rmtree(prefix, ignore_errors=True)
        source = ["--override-channels", "-c", "conda-forge"]
        run(
            [
                client,
                "create",
                "-y",
                "-p",
                prefix,
                *source,
                f"cmdstan={INSTALLED_VERSION}",
            ]
        )
        finished.touch()
    return CmdStan(prefix / "bin" / "cmdstan", (client, "run", "-p", str(prefix)))


def _from_github() -> CmdStan:
    _require_compiler()
    cache = cache_folder()
    folder = cache / f"cmdstan-{INSTALLED_VERSION}"
    finished = folder / "installed"
    if not finished.exists():
        if not cmdstanpy.install_cmdstan(
            version=INSTALLED_VERSION, dir=str(cache), overwrite=True
        ):
            raise BuildError(
                f"CmdStan could not be downloaded and built. {_HOW_TO_GET_IT}"
            )
        finished.touch()
    return CmdStan(folder)


def _require_compiler() -> None:
    compiler = os.environ.get("CXX", "c++").split()[0]
    if missing := [tool for tool in ("make", compiler) if not shutil.which(tool)]:
        raise BuildError(f"Not found on PATH: {', '.join(missing)}. {_HOW_TO_GET_IT}")
