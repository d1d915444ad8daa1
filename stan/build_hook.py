"""Hatch's hook: compiles the Stan program into bayeskit/_nuts/bin."""

import platform
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from filelock import FileLock
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parents[1]))  # Hatch loads this file by its path

from stan.bundle import bundle, oldest_glibc
from stan.cmdstan import BuildError, cache_folder, find_cmdstan
from stan.toolchain import (
    BASELINE,
    RUNTIME,
    X86_64_V3,
    Flags,
    compile_with,
    target_cpu,
    tuned_flags,
)

MODEL = Path(__file__).with_name("model.stan")


class StanHook(BuildHookInterface):
    """Leaves the executables in the source tree, for wheels and checkouts alike."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Compile and bundle the program, and tag the wheel for its platform."""
        if sys.platform == "win32":
            raise BuildError("bayeskit does not run on Windows itself; use WSL.")
        self.app.display_info("Compiling the Stan program: some minutes, unless cached")
        built = {name: compile_with(MODEL, flags) for name, flags in _builds().items()}
        destination = RUNTIME["FOLDER"]
        with tempfile.TemporaryDirectory() as folder:
            staged = Path(folder, "bin")
            bundle(built, find_cmdstan(), staged)
            with FileLock(cache_folder() / "bundle.lock"):
                shutil.rmtree(destination, ignore_errors=True)
                shutil.move(staged, destination)
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{_platform_tag(destination)}"


def _builds() -> dict[str, Flags]:
    if target_cpu() == "portable" and sysconfig.get_platform() == "linux-x86_64":
        return {RUNTIME["PROGRAM"]: X86_64_V3, RUNTIME["BASELINE_PROGRAM"]: BASELINE}
    return {RUNTIME["PROGRAM"]: tuned_flags()}


def _platform_tag(bundled: Path) -> str:
    if target_cpu() == "portable" and sys.platform == "linux":
        return f"manylinux_2_{oldest_glibc(bundled)}_{platform.machine()}"
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")
