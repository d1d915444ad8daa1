"""Passes over a matrix in pieces that stay in the processor's cache."""

from collections.abc import Iterator

_BLOCK_CELLS = 2**17
_MIN_PRODUCT_ROWS = 256


def row_blocks(
    n_rows: int, row_length: int, cells: int = _BLOCK_CELLS
) -> Iterator[slice]:
    """Yield slices that cover the rows, each with about this many cells."""
    step = max(cells // max(row_length, 1), 1)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def product_blocks(n_rows: int, row_length: int) -> Iterator[slice]:
    """Yield the same for a matrix product, which is slow on a few long rows."""
    return row_blocks(n_rows, min(row_length, _BLOCK_CELLS // _MIN_PRODUCT_ROWS))
