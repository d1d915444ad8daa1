"""Runs the manual's code. ``python docs/refresh.py`` renews its outputs and pictures.

The Python blocks of a page share one namespace. A ``text`` block right after a Python
block holds what that block prints.
"""

import re
import sys
import warnings
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

import matplotlib
import pandas as pd
from matplotlib import pyplot
from sklearn.exceptions import ConvergenceWarning

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def pages_with_code() -> list[Path]:
    """Return the README and the pages of the manual that have a Python block."""
    pages = [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]
    return [page for page in pages if BLOCK.search(page.read_text("utf-8"))]


def run_page(page: Path, folder: Path) -> list[str]:
    """Run a page in a folder, and return what each block printed."""
    matplotlib.use("agg")
    text, namespace, outputs = page.read_text("utf-8"), {"__name__": "__main__"}, []
    with (
        chdir(folder),
        pd.option_context("display.width", 100, "display.max_columns", 20),
        matplotlib.rc_context({"savefig.dpi": 80}),
        warnings.catch_warnings(action="error", category=ConvergenceWarning),
    ):
        for block in BLOCK.finditer(text):
            padding = "\n" * text.count("\n", 0, block.start("code"))  # for tracebacks
            with redirect_stdout(StringIO()) as printed:
                exec(compile(padding + block["code"], page, "exec"), namespace)
            outputs.append(re.sub(r" +\n", "\n", printed.getvalue()))
    pyplot.close("all")
    return outputs


def refresh(page: Path) -> None:
    """Write a page's outputs into it, and its pictures into the images folder."""
    with TemporaryDirectory() as folder:
        outputs = iter(run_page(page, Path(folder)))
        for picture in Path(folder).glob("*.png"):
            copy(picture, DOCS / "images")

    def renewed(block: re.Match[str]) -> str:
        code, output = f"```python\n{block['code']}```\n", next(outputs)
        return f"{code}\n```text\n{output}```\n" if output else code

    page.write_text(BLOCK.sub(renewed, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or pages_with_code():
        refresh(page)
