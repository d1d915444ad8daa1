"""Stan's file formats: JSON data in, CSV draws out."""

from typing import IO, Any

import numpy as np
import orjson

from bayeskit._problem import Floats

# The leading columns of Stan's output, under ArviZ's names.
STATS = (
    "lp",
    "acceptance_rate",
    "step_size",
    "tree_depth",
    "n_steps",
    "diverging",
    "energy",
)
_BLOCK_BYTES = 2**18


def encode_data(data: dict[str, Any]) -> bytes:
    """Write numbers and arrays as Stan's JSON."""
    plain = {name: _serialisable(value) for name, value in data.items()}
    return orjson.dumps(plain, option=orjson.OPT_SERIALIZE_NUMPY)


def _serialisable(value: Any) -> Any:
    array = np.asarray(value)
    array = array.astype(float if array.dtype.kind == "f" else int, "C", copy=False)
    finite = np.isfinite(array)
    if not finite.all():  # JSON has no such numbers; Stan reads them from text
        words = np.where(np.isnan(array), "NaN", np.where(array > 0, "Inf", "-Inf"))
        return np.where(finite, array.astype(object), words.astype(object)).tolist()
    return array if array.ndim and array.size else array.tolist()


class DrawsReader:
    """Reads a chain's statistics, and all its columns after those named raw_*."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        header = next(line for line in file if not line.startswith(b"#"))
        names = header.split(b",")
        kept = [
            i
            for i, name in enumerate(names)
            if i >= len(STATS) and not name.startswith(b"raw_")
        ]
        self.n_values = len(kept)
        self._first = kept[0] if kept else len(names) - 1
        self.inverse_metric = _read_inverse_metric(file)

    def read_into(self, stats: Floats, values: Floats) -> None:
        """Fill a (draw, statistic) and a (draw, value) array, block by block."""
        start = 0
        while block := self._file.readlines(_BLOCK_BYTES):
            rows = [self._trim(line) for line in block if not line.startswith(b"#")]
            if rows:
                table = _parse(b",".join(rows)).reshape(len(rows), -1)
                stop = start + len(rows)
                stats[start:stop] = table[:, : len(STATS)]
                values[start:stop] = table[:, len(STATS) :][:, : self.n_values]
                start = stop

    def _trim(self, line: bytes) -> bytes:
        """Drop the raw parameters, which lie between the statistics and the rest."""
        fields = line.split(b",", self._first)
        del fields[len(STATS) : -1]
        return b",".join(fields)


def _read_inverse_metric(file: IO[bytes]) -> Floats | None:
    """Read the comments between warm-up and the draws, for a diagonal metric."""
    metric, position = None, file.tell()
    while (line := file.readline()).startswith(b"#"):
        if b"Diagonal elements" in line:
            metric = _parse(file.readline()[1:])
        position = file.tell()
    file.seek(position)
    return metric


def is_complete(file: IO[bytes]) -> bool:
    """Tell whether a CSV file ends with the timings that follow the last draw."""
    file.seek(max(file.seek(0, 2) - 100, 0))
    ending = file.read()
    file.seek(0)
    return b"seconds (Total)" in ending


def _parse(numbers: bytes) -> Floats:
    # orjson reads numbers several times faster than NumPy, but not "nan" or "inf".
    fields = numbers.split(b",") if b"n" in numbers else orjson.loads(b"[%b]" % numbers)
    return np.fromiter(fields, float, len(fields))
