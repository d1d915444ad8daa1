"""Compiles Stan programs, each once, into a cache outside the checkout."""

import hashlib
import os
import platform
import runpy
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from stan.cmdstan import BuildError, CmdStan, cache_folder, find_cmdstan

# The package itself cannot be imported here: a build has none of its dependencies.
RUNTIME = runpy.run_path(
    str(Path(__file__).parents[1] / "bayeskit/_nuts/executable.py")
)


@dataclass(frozen=True)
class Flags:
    """Options for stanc and for the C++ compiler."""

    stanc: str = ""
    compiler: str = ""


PLAIN = Flags()
BASELINE = Flags("--O1", "-O3 -DSTAN_NO_RANGE_CHECKS")
X86_64_V3 = Flags(
    BASELINE.stanc, f"{BASELINE.compiler} -march=x86-64-v3 -DEIGEN_MAX_ALIGN_BYTES=16"
)


def target_cpu() -> str:
    """Read BAYESKIT_CPU: build for this processor, for the oldest, or for both."""
    target = os.environ.get("BAYESKIT_CPU") or "native"
    if target not in ("native", "baseline", "portable"):
        raise BuildError(
            f"BAYESKIT_CPU must be native, baseline or portable; got {target!r}."
        )
    return target


def tuned_flags() -> Flags:
    """Return the fastest flags that suit this machine and BAYESKIT_CPU."""
    modern = target_cpu() != "baseline" and RUNTIME["has_x86_64_v3"]()
    return X86_64_V3 if modern else BASELINE


def compile_program(path: str | Path, tuned: bool) -> Path:
    """Return an executable of a Stan program, built with our flags or CmdStan's own."""
    return compile_with(Path(path), tuned_flags() if tuned else PLAIN)


def compile_with(program: Path, flags: Flags) -> Path:
    """Return an executable of a program, which may include its folder's functions."""
    cmdstan = find_cmdstan()
    sources = [program, *sorted(program.parent.glob("*.stanfunctions"))]
    contents = [(source.name, source.read_bytes()) for source in sources]
    workshop = cache_folder() / _digest(cmdstan.folder, cmdstan.version, flags)
    executable = workshop / f"{program.stem}-{_digest(contents)}"
    if not executable.exists():
        workshop.mkdir(exist_ok=True)
        with FileLock(workshop / "build.lock"):
            if not executable.exists():
                _build(cmdstan, contents, flags, executable)
    return executable


def _build(
    cmdstan: CmdStan, contents: list[tuple[str, bytes]], flags: Flags, executable: Path
) -> None:
    with tempfile.TemporaryDirectory(dir=executable.parent) as folder:
        for name, content in contents:
            Path(folder, name).write_bytes(content)
        target = Path(folder, contents[0][0]).with_suffix("")
        variables = [f"STANCFLAGS={flags.stanc} --include-paths={folder}"]
        if flags.compiler:
            # make would reuse CmdStan's main.o and header, built with other flags.
            main = executable.parent / "main.cpp"
            if not main.exists():
                shutil.copy(cmdstan.folder / "src/cmdstan/main.cpp", main)
            variables += [
                f"CPPFLAGS_OPTIM={flags.compiler}",  # last on the line, so it prevails
                f"CMDSTAN_MAIN={main}",
                "PRECOMPILED_HEADERS=false",
            ]
        cmdstan.make(*variables, str(target))
        target.replace(executable)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr((platform.machine(), parts)).encode()).hexdigest()[:16]
