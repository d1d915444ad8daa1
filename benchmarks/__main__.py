"""Time bayeskit beside its peers, and print Markdown tables."""

import argparse
import os
import platform
from importlib import import_module, metadata
from unittest import SkipTest

import joblib

from tests.datasets import FOLDER_VARIABLE

SUITES = ("sampling", "approx", "interfaces")
PEERS = ("stan", "nutpie", "nutpie-low-rank", "numpyro", "gpboost", "sklearn", "bambi")
LIBRARIES = {
    "bayeskit",
    "scikit-learn",
    "nutpie",
    "pymc",
    "numpyro",
    "gpboost",
    "bambi",
}


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="suite", help=f"{', '.join(SUITES)}; default all")
    add("--only", nargs="+", metavar="NAME", help="run only these; see --list")
    add("--list", action="store_true", help="print the names that --only takes")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="default all")
    add("--data", metavar="FOLDER", help="holds the tables that no package has")
    add("--limit", type=float, default=60, help="seconds for a peer's run; default 60")
    add("--smoke", action="store_true", help="tiny sizes, to see that it all runs")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {sorted(unknown)}; choose from {SUITES}")
    suites = {
        name: import_module(f"benchmarks.{name}") for name in options.suites or SUITES
    }
    names = [name for suite in suites.values() for name in suite.BENCHMARKS]
    if unknown := set(options.only or ()) - set(names):
        parser.error(f"no benchmark {sorted(unknown)}; choose from {names}")
    return options, suites


def print_machine():
    installed = {d.name.lower(): d.version for d in metadata.distributions()}
    versions = [
        f"{name} {installed[name]}" for name in sorted(LIBRARIES & {*installed})
    ]
    print(
        f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores, "
        f"Python {platform.python_version()}, {', '.join(versions)}"
    )


def main():
    options, suites = parse()
    if options.data:
        os.environ[FOLDER_VARIABLE] = os.path.abspath(options.data)
    if not options.list:
        print_machine()
    for title, suite in suites.items():
        names = [n for n in suite.BENCHMARKS if not options.only or n in options.only]
        if options.list:
            print(f"{title}: {' '.join(names)}")
        elif names:
            print(f"\n## {title}")
            run(suite, names, options)


def run(suite, names, options):
    if hasattr(suite, "run_together"):
        suite.run_together(names, options)
        return
    for name in names:
        try:
            suite.BENCHMARKS[name](options)
        except SkipTest as reason:
            print(f"\nSkipped {name}: {reason}")


if __name__ == "__main__":
    main()
