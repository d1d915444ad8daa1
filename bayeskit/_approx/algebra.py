"""Linear algebra on stacks of small matrices and on tall, perhaps sparse, ones."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayeskit._blocks import product_blocks
from bayeskit._problem import Floats, Indices, Matrix

# NumPy's routines for stacks cost a call per matrix, and most of ours are 1 by 1.


def invert(stack: Floats) -> Floats:
    return (
        1 / stack if stack.shape[-1] == 1 else np.asarray(np.linalg.inv(stack), float)
    )


def multiply(left: Floats, right: Floats) -> Floats:
    return left * right if left.shape[-1] == 1 else left @ right


def apply(stack: Floats, vectors: Floats) -> Floats:
    return multiply(stack, vectors[..., None])[..., 0]


def outer_square(stack: Floats) -> Floats:
    """Return ``a @ a.T`` for each matrix."""
    if stack.shape[-2] == 1:
        return np.einsum("nir,nir->ni", stack, stack)[..., None]
    return stack @ stack.swapaxes(-1, -2)


def trace(stack: Floats) -> Floats:
    return np.einsum("...ii->...", stack)


def root(stack: Floats) -> Floats:
    """Return the Cholesky factor of each matrix, which may be singular."""
    if stack.shape[-1] == 1:
        return np.sqrt(np.maximum(stack, 0.0))
    jitter = 1e-12 * trace(stack) + 1e-300
    stack = stack + jitter[..., None, None] * np.eye(stack.shape[-1])
    return np.asarray(np.linalg.cholesky(stack), float)


def clip_eigenvalues(stack: Floats, low: float, high: float | None = None) -> Floats:
    if stack.shape[-1] == 1:
        return np.clip(stack, low, high)
    values, vectors = np.linalg.eigh(stack)
    clipped = np.clip(values, low, high)[..., None, :]
    return (vectors * clipped) @ vectors.swapaxes(-1, -2)


@dataclass(frozen=True)
class Columns:
    """``matrix - center``, without making a sparse matrix dense."""

    matrix: Matrix
    center: Floats  # all zero unless the matrix is sparse

    @property
    def count(self) -> int:
        return int(self.matrix.shape[1])

    def dot(self, values: Floats, rows: slice | Indices | None = None) -> Floats:
        matrix = self.matrix if rows is None else self.matrix[rows]
        product: Floats = matrix @ values
        if self.center.any():
            product -= self.center @ values
        return product

    def transpose_dot(self, values: Floats) -> Floats:
        product: Floats = self.matrix.T @ values
        if self.center.any():
            product -= np.multiply.outer(self.center, values.sum(axis=0))
        return product

    def cross(self, other: "Columns", weight: Floats) -> Floats:
        """Return ``self.T @ diag(weight) @ other``; other is dense if self is."""
        if isinstance(self.matrix, np.ndarray):
            product = np.zeros((self.count, other.count))
            symmetric = other is self and weight.min() >= 0
            for rows in product_blocks(len(weight), self.count):
                if symmetric:  # half the work
                    scaled = self.matrix[rows] * np.sqrt(weight[rows, None])
                    product += scaled.T @ scaled
                else:
                    product += (self.matrix[rows].T * weight[rows]) @ other.matrix[rows]
            return product
        product = to_dense(scale_rows(self.matrix, weight).T @ other.matrix)
        if self.center.any() or other.center.any():
            product -= np.outer(self.center, other.transpose_dot(weight))
            product -= np.outer(self.matrix.T @ weight, other.center)
        return product


def scale_rows(matrix: sparse.csr_array, factor: Floats) -> sparse.csr_array:
    values = matrix.data * np.repeat(factor, np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def to_dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
