"""A DataFrame in HDF5, read without pandas, which would run the pickles that it keeps there."""

import pickletools
from pathlib import Path
from typing import Any

import numpy as np

from posearena.errors import InputError
from posearena.formats.hdf5 import as_text, loaded, open_hdf5

KEY = "df_with_missing"

_Column = tuple[str, ...]
_TEXTS_AND_NUMBERS = {"UNICODE", "STRING", "INT", "LONG", "FLOAT", "NONE"}
_PICKLED = "it keeps {} as a pickle, which is never run. Give the CSV that goes with it"


def open_store(path: Path) -> Any:
    return open_hdf5(path, "dlc", "a DeepLabCut table")


def read_columns(file: Any) -> list[_Column]:
    """Each one's name at every level. A file that holds no DataFrame has none."""
    if (group := _group(file)) is None:
        return []
    if "table" not in group:
        return _axis(group, "axis0")
    [(_, columns)] = _plain(group.attrs["non_index_axes"])
    return list(map(_as_column, columns))


def read_frame(file: Any) -> tuple[list[_Column], list[str], np.ndarray]:
    """The C columns; the R rows, with their levels joined by slashes; and the (R, C) cells."""
    group, columns = _group(file), read_columns(file)
    rows, blocks = _table(group) if "table" in group else _fixed(group)
    cells, places = (
        np.full((len(rows), len(columns)), np.nan),
        {c: n for n, c in enumerate(columns)},
    )
    for names, values in blocks:
        cells[:, [places[name] for name in names]] = values
    if np.isinf(cells).any():
        raise InputError("it has an infinite number")
    return columns, rows, cells


def _group(file: Any) -> Any:
    """DeepLabCut has several names for it. A link to another file is not followed."""
    own = (name for name in file if not hasattr(file.get(name, getlink=True), "filename"))
    frames = {name: file[name] for name in own if "pandas_type" in file[name].attrs}
    return frames.get(KEY) or next(iter(frames.values()), None)


def _fixed(group: Any) -> tuple[list[str], list[tuple[list[_Column], np.ndarray]]]:
    rows = list(map("/".join, _axis(group, "axis1")))
    count = int(group.attrs["nblocks"]) if rows else 0
    return rows, [
        (_axis(group, f"block{n}_items"), _array(group[f"block{n}_values"], "its numbers"))
        for n in range(count)
    ]


def _table(group: Any) -> tuple[list[str], list[tuple[list[_Column], np.ndarray]]]:
    table, attrs = loaded(group["table"]), group["table"].attrs
    return list(map(as_text, table["index"].tolist())), [
        (list(map(_as_column, _plain(attrs[f"{name}_kind"]))), table[name])
        for name in (table.dtype.names or ())[1:]
    ]


def _axis(group: Any, name: str) -> list[_Column]:
    def texts(dataset: Any) -> list[str]:
        return list(map(as_text, _array(dataset, "its names").tolist()))

    if as_text(group.attrs[f"{name}_variety"]) != "multi":
        return [(text,) for text in texts(group[name])]
    levels = []
    for n in range(int(group.attrs[f"{name}_nlevels"])):
        values = [*texts(group[f"{name}_level{n}"]), ""]  # The code -1 is a missing name.
        levels.append([values[code] for code in _array(group[f"{name}_label{n}"], "its names")])
    return list(zip(*levels, strict=True))


def _array(dataset: Any, what: str) -> np.ndarray:
    if "shape" in dataset.attrs:  # So pandas marks what stands in for an empty array.
        return np.zeros(0, int)
    if dataset.dtype.kind == "O":
        raise InputError(_PICKLED.format(what))
    return loaded(dataset)


def _as_column(name: Any) -> _Column:
    levels = name if isinstance(name, tuple) else (name,)
    if not all(isinstance(level, str | int | float) for level in levels):
        raise InputError(_PICKLED.format("its columns"))
    return tuple(map(str, levels))


def _plain(pickled: bytes) -> Any:
    """The lists, tuples, text and numbers that a pickle spells out. Anything else is refused."""
    stack: list[Any] = []
    marks, memo = list[int](), {}
    for opcode, argument, _ in pickletools.genops(bytes(pickled)):
        match opcode.name:
            case name if name in _TEXTS_AND_NUMBERS:
                stack.append(argument)
            case "MARK":
                marks.append(len(stack))
            case "LIST" | "TUPLE":
                items = stack[(start := marks.pop()) :]
                stack[start:] = [items if opcode.name == "LIST" else tuple(items)]
            case "APPEND":
                stack[-2].append(stack.pop())
            case "PUT":
                memo[argument] = stack[-1]
            case "GET":
                stack.append(memo[argument])
            case "STOP":
                break
            case _:
                raise InputError(_PICKLED.format("its columns"))
    return stack.pop()
