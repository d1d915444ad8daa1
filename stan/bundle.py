"""Gathers executables with their libraries and licences, to run on any machine."""

import re
import shutil
import sys
from pathlib import Path

from stan.cmdstan import CmdStan, run

# Everything else that Stan links to is part of the C library.
_BUNDLED = re.compile(r"(lib(?:tbb|stdc\+\+|gcc_s)\S*) => (.+) \(0x")
_CMDSTAN_LICENCES = {
    "cmdstan.txt": "LICENSE",
    "stan.txt": "stan/LICENSE.md",
    "stan-math.txt": "stan/lib/stan_math/LICENSE.md",
    "boost.txt": "stan/lib/stan_math/lib/boost_*/LICENSE_1_0.txt",
    "eigen.txt": "stan/lib/stan_math/lib/eigen_*/COPYING.MPL2",
    "sundials.txt": "stan/lib/stan_math/lib/sundials_*/LICENSE",
    "tbb.txt": "stan/lib/stan_math/lib/tbb_*/LICENSE",
}


def bundle(executables: dict[str, Path], cmdstan: CmdStan, folder: Path) -> None:
    """Fill a new folder with executables under the given names, and all they need.

    Outside Linux they go on using the libraries of the toolchain that built them.
    """
    shutil.copytree(Path(__file__).with_name("licenses"), folder / "licenses")
    for name, pattern in _CMDSTAN_LICENCES.items():
        shutil.copy(next(cmdstan.folder.glob(pattern)), folder / "licenses" / name)
    if sys.platform != "linux":
        for name, executable in executables.items():
            shutil.copy(executable, folder / name)
        return
    libraries = dict(_BUNDLED.findall(run(["ldd", *executables.values()])))
    for name, source in (executables | libraries).items():
        # Strip first: strip can corrupt a file that patchelf has rearranged.
        run([cmdstan.strip, "-o", folder / name, source])
        (folder / name).chmod(0o755)
        # Unlike a RUNPATH, an RPATH prevails over the user's LD_LIBRARY_PATH.
        run(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", folder / name])


def oldest_glibc(folder: Path) -> int:
    """Return the least minor version of glibc 2 that runs the bundle, from 17 up."""
    binaries = b"".join(
        path.read_bytes() for path in folder.iterdir() if path.is_file()
    )
    return max(17, *map(int, re.findall(rb"GLIBC_2\.(\d+)", binaries)))
