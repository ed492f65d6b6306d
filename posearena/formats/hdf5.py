"""HDF5 files, through h5py. Unlike PyTables, it takes a pickle for the bytes that it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from posearena.errors import InputError, naming
from posearena.importing import extra

SUFFIXES = (".h5", ".hdf5")
MAX_ARRAY_BYTES = 8 * 2**30  # A small file can declare an array of any size.

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# What h5py and its users raise when a file lacks a part, or has one of another kind.
_FAULTS = (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError)


def is_hdf5(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


@contextmanager
def open_hdf5(path: Path, extra_name: str, kind: str) -> Iterator[Any]:
    """The file for reading. Any fault in the block is an InputError that names it.

    Args:
        kind: What it should be, such as `a SLEAP file`.
    """
    with naming(path):
        h5py = extra("h5py", extra_name, kind)
        try:
            with h5py.File(path, "r") as file:
                yield file
        except InputError:
            raise
        except _FAULTS as error:
            raise InputError(f"cannot be read as {kind}: {error}") from None


def within_limit(dataset: Any, parts: int = 1) -> Any:
    """The same dataset, unless it is too large to load in so many parts, or is kept elsewhere."""
    if dataset.nbytes > parts * MAX_ARRAY_BYTES:
        raise InputError(f"`{dataset.name}` is past the limit of {MAX_ARRAY_BYTES >> 30} GiB")
    if dataset.external or dataset.is_virtual:
        raise InputError(f"`{dataset.name}` is kept in another file")
    return dataset


def loaded(dataset: Any) -> np.ndarray:
    return within_limit(dataset)[()]


def as_text(value: Any) -> str:
    """An attribute or an element, which h5py gives as bytes or as text."""
    return value.decode() if isinstance(value, bytes) else str(value)
