"""Which build of the Stan program suits this processor.

The build hook runs this file on its own, so it imports only the standard library.
"""

from functools import cache
from pathlib import Path

FOLDER = Path(__file__).absolute().parent / "bin"
PROGRAM = "model"
BASELINE_PROGRAM = "model-baseline"  # only in wheels built for other machines

# Linux's names for what the x86-64-v3 level adds.
_V3_FLAGS = {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"}


@cache
def has_x86_64_v3() -> bool:
    """Tell whether Linux reports a processor of level x86-64-v3."""
    try:
        with open("/proc/cpuinfo") as lines:
            flags = next((line for line in lines if line.startswith("flags")), "")
    except OSError:
        return False
    return _V3_FLAGS.issubset(flags.split())


def find_executable() -> Path:
    """Return the fastest build that this machine can run."""
    baseline = FOLDER / BASELINE_PROGRAM
    if baseline.exists() and not has_x86_64_v3():
        return baseline
    return FOLDER / PROGRAM
