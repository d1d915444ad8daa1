"""Rows to predict, read through a pipeline."""

from collections.abc import Callable
from dataclasses import replace
from hashlib import blake2b
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bayeskit._design.labels import factorize
from bayeskit._design.merge import merge_rows
from bayeskit._design.table import Table
from bayeskit._inspection.groups import find_term
from bayeskit._inspection.unwrap import Unwrapped
from bayeskit._posterior import Posterior
from bayeskit._posterior.batches import Batches, Parts
from bayeskit._posterior.source import ALL, Chosen
from bayeskit._problem import Floats


class NewRows:
    """Encoded rows, in which every level of a term outside ``terms`` is unseen."""

    def __init__(self, fit: Unwrapped, X: Any, terms: Any = None) -> None:
        self._fit, self._transformed = fit, fit.transform(X)
        self.posterior: Posterior = fit.estimator.posterior_
        self.rows = fit.estimator._rows(self._transformed)
        if terms is not None:
            named = [terms] if isinstance(terms, str | tuple) else terms
            if not np.iterable(named) or None in (named := list(named)):
                raise ValueError(
                    f"terms must be a list of some of {list(fit.term_names)}, or None "
                    f"for all; got {terms!r}."
                )
            kept = {find_term(fit, term) for term in named}
            levels = tuple(
                levels if term in kept else -1 - pd.factorize(levels)[0]
                for term, levels in enumerate(self.rows.levels)
            )
            self.rows = replace(self.rows, levels=levels)
        self.batches = Batches(self.rows, self.posterior.units)

    @property
    def n_jobs(self) -> int | None:
        return self._fit.estimator._n_jobs()

    def by_row(self, work: Callable[[Batches], Parts], *shape: int) -> Floats:
        """Return what ``work`` yields for each row, on the estimator's cores."""
        return self.posterior.by_row(work, self.batches, shape, self.n_jobs)

    def distinct(self) -> tuple[Batches, Floats]:
        """Return the distinct rows, and the share of all rows that each stands for."""
        ones = np.ones(self.batches.n_rows)
        merged = merge_rows(self.rows.X, [ones, *self.rows.levels], ones)
        return self.batches.take(merged.rows), merged.weight / len(ones)

    def seeds(self, rng: np.random.Generator) -> list[list[int]]:
        """Seed each term's unseen levels by label, which no other row changes."""
        seed = int(rng.integers(2**63))
        return [self._seeds(term, seed) for term in range(len(self.rows.levels))]

    def _seeds(self, term: int, seed: int) -> list[int]:
        levels = self.rows.levels[term]
        unseen = np.flatnonzero(levels < 0)
        if not unseen.size:
            return []
        examples = np.empty(-levels.min(), dtype=np.intp)
        examples[-1 - levels[unseen]] = unseen
        table, columns = Table(self._transformed), []
        for position in self._fit.encoding.terms[term].columns:
            column = table.column(position).iloc[examples]
            codes, labels = factorize(
                column, table.name(position), allow_fractions=True
            )
            plain = (labels.astype(int) if labels.dtype == bool else labels).tolist()
            columns.append(np.array([*plain, None], dtype=object)[codes])
        texts = (ascii((seed, term, *label)) for label in zip(*columns, strict=True))
        return [
            int.from_bytes(blake2b(t.encode(), digest_size=16).digest()) for t in texts
        ]


def choose_draws(total: int, n_draws: int | None) -> Chosen:
    """Pick draws evenly from all chains."""
    if n_draws is None:
        return ALL
    if not isinstance(n_draws, Integral) or not 1 <= n_draws <= total:
        raise ValueError(
            f"n_draws must be a whole number from 1 to the fit's {total:,} draws, or "
            f"None for all; got {n_draws!r}."
        )
    return np.arange(n_draws) * total // n_draws


def row_index(X: Any) -> pd.Index | None:
    """Return the labels of the rows, which only pandas has."""
    return X.index if isinstance(X, pd.DataFrame | pd.Series) else None
