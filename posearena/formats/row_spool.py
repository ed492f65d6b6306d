"""Rows that wait on disk, for a writer that must see them all before it can begin its file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike


class RowSpool:
    """A growing array of one structured type. `count` is its length."""

    def __init__(self, file: IO[bytes], dtype: DTypeLike) -> None:
        self._file, self.dtype, self.count = file, np.dtype(dtype), 0

    def append(self, count: int, **columns: object) -> None:
        """So many rows. A field that is not given is 0."""
        rows = np.zeros(count, self.dtype)
        for name, values in columns.items():
            rows[name] = values
        self._file.write(rows.tobytes())
        self.count += count

    def read(self, start: int, stop: int) -> np.ndarray:
        """Once all have been appended."""
        self._file.seek(start * self.dtype.itemsize)
        return np.frombuffer(self._file.read((stop - start) * self.dtype.itemsize), self.dtype)


@contextmanager
def row_spool(near: Path, dtype: DTypeLike) -> Iterator[RowSpool]:
    """In a file with no name, beside this one: the temporary folder may be memory."""
    with tempfile.TemporaryFile(dir=near.parent) as file:
        yield RowSpool(file, dtype)
