"""The levels of a term: found at fit, and matched by value afterwards."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayeskit._design.encoding import TermEncoding, join_levels, split_levels
from bayeskit._design.labels import factorize, has_floats, look_up
from bayeskit._design.table import Table
from bayeskit._problem import Indices

_UNSEEN = -2  # a code beside the positions of labels and the -1 of a missing value


def find_levels(
    table: Table, columns: Sequence[int], kept: NDArray[np.bool_]
) -> tuple[Indices, pd.Index]:
    """Return each row's level and the sorted levels, counting only the kept rows."""
    rows = slice(None) if kept.all() else kept
    codes, labels = zip(
        *(factorize(table.column(c).iloc[rows], table.name(c)) for c in columns),
        strict=True,
    )
    index = np.zeros(table.n_rows, dtype=np.intp)
    index[rows], examples = _combine(codes)
    return index, join_levels(labels, [code[examples] for code in codes])


def match_levels(table: Table, term: TermEncoding) -> Indices:
    """Return each row's fitted level, or -1, -2, ... for each unseen one."""
    known_labels, known_codes = split_levels(term.levels)
    codes, recodes = [], []
    for column, known in zip(term.columns, known_labels, strict=True):
        name = table.name(column)
        code, labels = factorize(table.column(column), name, has_floats(known))
        found = look_up(labels, known, name)
        codes.append(code)
        recodes.append(np.append(np.where(found < 0, _UNSEEN, found), -1))
    index, examples = _combine(codes)

    # Number the fitted and the new combinations together, so that equal ones meet.
    joint, distinct = _combine(
        [
            np.concatenate([fitted, recode[code[examples]]])
            for fitted, recode, code in zip(known_codes, recodes, codes, strict=True)
        ]
    )
    n_levels = len(term.levels)
    position = np.full(len(distinct), -1)
    position[joint[:n_levels]] = np.arange(n_levels)
    level = position[joint[n_levels:]]
    unseen = level < 0
    level[unseen] = -1 - np.arange(unseen.sum())
    return level[index]


def _combine(codes: Sequence[NDArray[Any]]) -> tuple[Indices, Indices]:
    """Give sorted numbers to the combinations of codes, with negative codes last.

    Also returns one row that has each combination.
    """
    index = np.zeros(len(codes[0]), dtype=np.intp)
    for code in codes:
        radix = max(int(code.max()), 0) + 1 - _UNSEEN
        index, distinct = pd.factorize(index * radix + code % radix, sort=True)
    examples = np.empty(len(distinct), dtype=np.intp)
    examples[index] = np.arange(len(index))
    return index, examples
