"""What the sites of all rows say about the latent vector."""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from bayeskit._approx.algebra import Columns, multiply
from bayeskit._approx.layout import Component, Layout
from bayeskit._approx.sites import Sites
from bayeskit._problem import Floats


class Information:
    """The precision and pull that the sites give the latent vector."""

    def __init__(self, layout: Layout, sites: Sites) -> None:
        self.layout = layout
        weight = layout.problem.weight
        self.rows = sites.precision * weight[:, None, None]
        shift = sites.shift * weight[:, None]
        parts = [part.transpose_dot(shift) for part in (layout.core, layout.rest)]
        self.pull = np.concatenate(parts).ravel()
        self.core = self.between(layout.core, layout.core)
        self.cross = self.between(layout.rest, layout.core)
        self.blocks = [self.within(component) for component in layout.in_rest]

    @cached_property
    def times_rest(self) -> Callable[[Floats], Floats]:
        """Multiplication of (entry, column) by the precision of the whole rest."""
        if self.layout.coef.in_core:
            return self.layout.factored.weighted(self.rows)
        rest, rows = self.layout.rest, self.rows

        def times(values: Floats) -> Floats:
            scores = rest.dot(values.reshape(rest.count, -1))
            pulls = multiply(rows, scores.reshape(*rows.shape[:2], -1))
            return rest.transpose_dot(pulls.reshape(len(rows), -1)).reshape(
                values.shape
            )

        return times

    def between(self, left: Columns, right: Columns) -> Floats:
        size = self.layout.n_differences
        result = np.empty((left.count, size, right.count, size))
        if result.size:
            for q, r in combinations_with_replacement(range(size), 2):
                block = left.cross(right, self.rows[:, q, r])
                result[:, q, :, r] = result[:, r, :, q] = block
        return result.reshape(left.count * size, right.count * size)

    def within(self, component: Component) -> Floats:
        """Return each item's own precision, (item, entry, entry)."""
        size = self.layout.n_differences
        if component.values is None:
            flat = self.rows.reshape(len(self.rows), -1)
            return self.layout.squares.transpose_dot(flat).reshape(-1, size, size)
        assert component.index is not None
        result = np.empty((len(component.item_variance), *[component.size] * 2))
        for k, m in combinations_with_replacement(range(component.size), 2):
            (e, q), (f, r) = divmod(k, size), divmod(m, size)
            terms = self.rows[:, q, r] * component.values[:, e] * component.values[:, f]
            result[:, k, m] = result[:, m, k] = np.bincount(component.index, terms)
        return result
