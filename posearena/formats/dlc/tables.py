"""DeepLabCut's one kind of table: a row for each picture, and x and y for each body part."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np

from posearena.errors import InputError, naming
from posearena.formats import hdf5
from posearena.formats.dlc import stores
from posearena.formats.numeric_csv import Lines, csv_lines, delimiter_after, read_numbers

LEVELS = ("scorer", "individuals", "bodyparts", "coords")
COORDS = ("x", "y", "likelihood")
LANDMARKS = "single"  # The individual that has a project's unique body parts.
# How posearena's names of individuals begin where they are identities, and where they are not.
TRACKED, UNTRACKED = ("track_", "slot"), "untracked"

Column = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Table:
    """R rows of A individuals with K body parts.

    Attributes:
        rows: Pictures' paths with forward slashes, or frames' numbers.
        individuals: One empty name, in a table of a single animal.
        landmarks: The body parts that are of no animal, which are left out.
        values: (R, A, K, 3) `COORDS`, in pixels from 0. NaN is an empty cell.
    """

    scorer: str
    rows: list[str]
    individuals: list[str]
    parts: list[str]
    landmarks: list[str]
    values: np.ndarray

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.suffix.lower() in hdf5.SUFFIXES:
            with stores.open_store(path) as file:
                return cls.of(*stores.read_frame(file))
        with naming(path), csv_lines(path, delimiter_after(path, LEVELS[0]) or ",") as lines:
            labels, columns = _header(lines)
            return cls.of(columns, *read_numbers(lines, labels, labels + len(columns)))

    @classmethod
    def of(cls, columns: Sequence[Column], rows: list[str], cells: np.ndarray) -> Self:
        """From C columns of three or four levels, and their (R, C) cells."""
        if not columns or {len(column) for column in columns} not in ({3}, {4}):
            raise InputError(f"its columns lack DeepLabCut's levels: {', '.join(LEVELS)}")
        keys = [("", *column[1:])[-3:] for column in columns]
        _check_columns(keys, sorted({column[0] for column in columns}))
        named = list(dict.fromkeys(individual for individual, _, _ in keys))
        individuals = [name for name in named if name != LANDMARKS] or named
        parts = list(dict.fromkeys(part for each, part, _ in keys if each in individuals))
        landmarks = list(dict.fromkeys(part for each, part, _ in keys if each not in individuals))
        if len(individuals) * len(parts) > 100 * len(columns):
            raise InputError("its individuals do not share their body parts")
        values = np.full((len(rows), len(individuals), len(parts), len(COORDS)), np.nan)
        for column, (individual, part, coord) in enumerate(keys):
            if individual in individuals and coord in COORDS:
                place = individuals.index(individual), parts.index(part), COORDS.index(coord)
                values[:, *place] = cells[:, column]
        if (halves := np.isnan(values[..., 0]) != np.isnan(values[..., 1])).any():
            row, _, part = np.argwhere(halves)[0]
            raise InputError(f"{rows[row]} has just one of x and y for {parts[part]}")
        values[(values == -1).all(axis=3)] = np.nan  # The PyTorch engine's absent animal.
        rows = [row.replace("\\", "/") for row in rows]
        return cls(columns[0][0], rows, individuals, parts, landmarks, values)

    @cached_property
    def present(self) -> np.ndarray:
        """(R, A) which individuals have a body part in each row."""
        return ~np.isnan(self.values[..., 0]).all(axis=2)


def columns_in(path: Path) -> list[Column]:
    """Those of a file that is such a table, without reading its rows. Any other has none."""
    if path.suffix.lower() in hdf5.SUFFIXES and hdf5.is_hdf5(path):
        with stores.open_store(path) as file:
            columns = stores.read_columns(file)
        return columns if any(column[-1] == "x" for column in columns) else []
    if path.suffix.lower() != ".csv" or not (delimiter := delimiter_after(path, LEVELS[0])):
        return []
    with naming(path), csv_lines(path, delimiter) as lines:
        return _header(lines)[1]


def _header(lines: Lines) -> tuple[int, list[Column]]:
    """How many columns name the picture, and the others' names."""
    levels: dict[str, list[str]] = {}
    for number, (name, *cells) in lines:
        if (name := name.strip().lower()) not in LEVELS or name in levels:
            raise InputError(f"line {number} should begin with one of {', '.join(LEVELS[1:])}")
        levels[name] = [cell.strip() for cell in cells]
        if name == LEVELS[-1]:
            break
    if tuple(levels) not in (LEVELS, (LEVELS[0], *LEVELS[2:])):
        raise InputError(f"its header should have lines for {', '.join(LEVELS)}, in that order")
    if len(set(map(len, levels.values()))) > 1:
        raise InputError("the lines of its header differ in length")
    columns = list(zip(*levels.values(), strict=True))
    blank = len(list(takewhile(lambda column: not column[-1], columns)))
    while columns[blank:] and not any(columns[-1]):
        columns.pop()
    if not all(map(all, columns[blank:])):
        raise InputError("its header has an empty cell")
    return 1 + blank, columns[blank:]


def _check_columns(keys: list[Column], scorers: list[str]) -> None:
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        cause = f", from the scorers {', '.join(scorers)}" if scorers[1:] else ""
        raise InputError(f"it has the column {' '.join(twice[0]).strip()} twice{cause}")
    listed = set(keys)
    for individual, part, coord in keys:
        if coord == "z":
            raise InputError("it has a z for each body part, and posearena's poses are in pixels")
        if not listed >= {(individual, part, "x"), (individual, part, "y")}:
            raise InputError(f"{part} lacks its column of x or of y")
