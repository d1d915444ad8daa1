"""Linear systems in the long part of the latent vector, with the core held fixed."""

import math

import numpy as np

from bayeskit._approx.algebra import invert, multiply, root
from bayeskit._approx.information import Information
from bayeskit._problem import Floats

_COLUMNS_AT_ONCE = 16
_SAFETY = 2.0


class RestSystem:
    """The precision of the rest: ``gain`` times that of the sites, plus the priors'."""

    def __init__(
        self, information: Information, gain: float, priors: list[Floats]
    ) -> None:
        self._layout = information.layout
        self.information, self._gain = information, gain
        self.priors = priors
        # Each item's covariance given everything else.
        self.own = [
            invert(gain * block + prior)
            for block, prior in zip(information.blocks, priors, strict=True)
        ]

    def by_blocks(self, blocks: list[Floats], values: Floats) -> Floats:
        """Multiply (entry, column) by a block diagonal matrix."""
        result = np.empty(values.shape)
        start = 0
        for block in blocks:
            span = slice(start, start + block.shape[0] * block.shape[1])
            items = values[span].reshape(*block.shape[:2], values.shape[1])
            product = np.multiply if block.shape[1] == 1 else np.matmul
            product(block, items, out=result[span].reshape(items.shape))
            start = span.stop
        return result

    def solve(
        self, target: Floats, start: Floats | None, tolerance: Floats, max_steps: int
    ) -> tuple[Floats, Floats | None]:
        """Return a solution for each column, and the residuals unless it is exact.

        The squared error of a column, in posterior sds, ends below its tolerance unless
        the steps run out.
        """
        if self._layout.is_direct:
            return self.by_blocks(self.own, target), None
        solution = np.zeros(target.shape) if start is None else start.copy()
        residual = np.empty(target.shape)
        for first in range(0, target.shape[1], _COLUMNS_AT_ONCE):
            part = np.s_[..., first : first + _COLUMNS_AT_ONCE]
            solution[part], residual[part] = self._conjugate_gradients(
                target[part], solution[part].copy(), tolerance[part], max_steps
            )
        return solution, residual

    def noise(self, n_columns: int) -> tuple[Floats, Floats]:
        """Return fixed random columns with this covariance, and the priors' part."""
        generator = np.random.default_rng(0)

        def signs(*shape: int) -> Floats:
            count = math.prod(shape)
            bits = np.frombuffer(generator.bytes(-(-count // 8)), np.uint8)
            return (1.0 - 2.0 * np.unpackbits(bits, count=count)).reshape(shape)

        row_root = root(self._gain * self.information.rows)
        prior_roots = [root(prior) for prior in self.priors]
        size = self._layout.n_latent - self._layout.n_core
        columns, prior_columns = [], []
        for first in range(0, n_columns, _COLUMNS_AT_ONCE):
            width = min(n_columns - first, _COLUMNS_AT_ONCE)
            of_rows = multiply(row_root, signs(*row_root.shape[:2], width))
            of_priors = self.by_blocks(prior_roots, signs(size, width))
            columns.append(self._from_rows(of_rows) + of_priors)
            prior_columns.append(of_priors)
        return np.hstack(columns), np.hstack(prior_columns)

    def _from_rows(self, values: Floats) -> Floats:
        totals = self._layout.rest.transpose_dot(values.reshape(len(values), -1))
        return totals.reshape(-1, values.shape[2])

    def _times(self, values: Floats) -> Floats:
        product = self.information.times_rest(values)
        if self._gain != 1:
            product *= self._gain
        product += self.by_blocks(self.priors, values)
        return product

    def _conjugate_gradients(
        self, target: Floats, solution: Floats, tolerance: Floats, max_steps: int
    ) -> tuple[Floats, Floats]:
        # SciPy's solver takes one column at a time, which is several times slower.
        residual = target - self._times(solution)
        direction = np.zeros_like(solution)
        previous = np.ones(target.shape[1])
        last_gain = np.full(target.shape[1], np.inf)
        for _ in range(max_steps):
            guess = self.by_blocks(self.own, residual)
            size = _dots(residual, guess) + 1e-100
            direction *= size / previous
            direction += guess
            change = self._times(direction)
            length = size / (_dots(direction, change) + 1e-100)
            solution += length * direction
            residual -= length * change
            previous = size
            # Each step takes this much off the squared error, so two small gains in a
            # row mean that little is left.
            gain = length * size
            if (_SAFETY * (gain + last_gain) <= tolerance).all():
                break
            last_gain = gain
        return solution, residual


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)
