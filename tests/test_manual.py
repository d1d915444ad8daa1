"""The README and the manual run, and say what the code does."""

import re

import pytest

import bayeskit as bk
from docs.refresh import BLOCK, DOCS, pages_with_code, run_page


def words(output):
    """Figures, and so the order of ranked rows, vary with the machine."""
    return sorted(re.findall(r"[A-Za-z_]{2,}", output or ""))


@pytest.mark.parametrize("page", pages_with_code(), ids=lambda page: page.name)
def test_a_page_prints_and_draws_what_it_shows(page, tmp_path):
    text = page.read_text("utf-8")
    printed = run_page(page, tmp_path)
    shown = [block["output"] for block in BLOCK.finditer(text)]
    assert list(map(words, printed)) == list(map(words, shown))
    drawn = {picture.name for picture in tmp_path.glob("*.png")}
    assert drawn == set(re.findall(r"\(images/(.+?)\)", text))


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text("utf-8") for page in DOCS.glob("reference/*.md"))
    documented = re.findall(r"^::: \S+\.(\w+)$", text, re.MULTILINE)
    assert set(documented) >= set(bk.__all__)


def test_ci_runs_the_test_command_of_the_readme():
    readme = (DOCS.parent / "README.md").read_text("utf-8")
    (command,) = re.findall(r"^python3 .*pytest.*$", readme, re.MULTILINE)
    assert command in (DOCS.parent / ".ci/run").read_text("utf-8").splitlines()
