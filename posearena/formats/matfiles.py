"""MATLAB files as plain lists and dictionaries, nested as they are in PoseTrack 2017's JSON."""

import zlib
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.files import atomic
from posearena.outputs import Kind, opens_with


class MatFile:
    """A loaded `.mat` file. Its `variables` are arrays, as SciPy returns them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        loaded = _parsed(path, "loadmat")
        self.variables = {name: value for name, value in loaded.items() if name[0] != "_"}

    def choose(self, *names: str) -> str:
        """The first of these variables that the file has."""
        for name in names:
            if name in self.variables:
                return name
        held = ", ".join(self.variables) or "nothing"
        raise InputError(f"{self.path}: has no variable {names[0]!r}; it holds {held}")

    def read[T](self, name: str, type: type[T]) -> T:
        """A variable, checked against `type`. Every array is a flat list, even a single number."""
        try:
            return msgspec.convert(_plain(self.variables[self.choose(name)]), type)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.path}: {str(error).replace('`$', f'`{name}')}") from None

    def numbers(self, name: str, *shape: int) -> np.ndarray:
        """A float64 variable of this shape, in which -1 allows any length."""
        array = self.variables[self.choose(name)]
        fits = len(shape) == array.ndim and all(
            wanted in (-1, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        if not fits or array.dtype.kind not in "biuf":
            wanted = " x ".join("N" if length < 0 else str(length) for length in shape)
            raise InputError(f"{self.path}: {name!r} is {array.shape}, not {wanted} numbers")
        return array.astype(np.float64)


def variables_in(path: Path) -> tuple[str, ...]:
    """Their names, which are far quicker to read than their values."""
    return tuple(name for name, *_ in _parsed(path, "whosmat"))


def _parsed(path: Path, reader: Literal["loadmat", "whosmat"]) -> Any:
    from scipy.io import matlab  # Slow to import, and JSON formats never need it.

    with path.open("rb") as file:
        try:
            return getattr(matlab, reader)(file)
        except NotImplementedError:
            raise InputError(f"{path}: is MATLAB v7.3; save it again with '-v7'") from None
        except (
            matlab.MatReadError, zlib.error, OSError, ValueError, TypeError, IndexError,
        ) as error:  # fmt: skip
            raise InputError(f"{path}: is not a whole MATLAB file ({error})") from None


def _plain(array: np.ndarray | None) -> Any:
    if not isinstance(array, np.ndarray) or not array.size:
        return []
    items = array.ravel().tolist()
    if names := array.dtype.names:
        return [dict(zip(names, map(_plain, item), strict=True)) for item in items]
    if array.dtype.kind == "U":
        return items[0]
    if array.dtype.kind != "O":
        return items
    cells = [_plain(item) for item in items if item is not None]
    if any(isinstance(cell, list) and cell and isinstance(cell[0], dict) for cell in cells):
        # A cell array of structs means the same as a struct array.
        return [record for cell in cells for record in cell or [{}]]
    return cells


def cell_array(items: list[Any]) -> np.ndarray:
    """A (1, N) cell array."""
    cells = np.empty((1, len(items)), object)
    for position, item in enumerate(items):
        cells[0, position] = _matlab(item)
    return cells


def _matlab(value: Any) -> Any:
    """Lists of dictionaries become struct arrays, and other lists become doubles."""
    if not isinstance(value, list):
        return value
    if not value or not isinstance(value[0], dict):
        return np.array(value, np.float64)
    names = list(dict.fromkeys(name for record in value for name in record))
    structs = np.empty((1, len(value)), [(name, object) for name in names])
    for position, record in enumerate(value):
        structs[0, position] = tuple(_matlab(record.get(name, [])) for name in names)
    return structs


def mat_kind(name: str, *variables: str) -> Kind:
    """Files that `write_mat` wrote with just these variables."""

    def recognises(path: Path) -> bool:
        by_scipy = opens_with(rb"MATLAB 5\.0 MAT-file,? Platform: (posix|nt),")(path)
        return by_scipy and variables_in(path) == variables

    return Kind(name, (".mat", ""), recognises)


def write_mat(path: Path, **variables: Any) -> None:
    from scipy.io import savemat

    with atomic(path) as scratch, scratch.open("wb") as file:
        savemat(file, {name: _matlab(value) for name, value in variables.items()})
