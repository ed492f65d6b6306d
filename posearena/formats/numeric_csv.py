"""CSV tables of a few columns of text and then many of numbers, also as spreadsheets save them."""

import csv
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from math import nan
from pathlib import Path

import numpy as np

from posearena.errors import InputError

Lines = Iterator[tuple[int, list[str]]]

_MISSING = {"", "NA", "N/A", "#N/A"}


def delimiter_after(path: Path, *openings: str) -> str | None:
    """What follows the first cell, if that is one of these words."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(256).lstrip().replace('"', "").replace(" ", "").lower()
    rests = (start.removeprefix(word) for word in openings if start.startswith(word))
    return next((rest[0] for rest in rests if rest.startswith((",", ";", "\t"))), None)


@contextmanager
def csv_lines(path: Path, delimiter: str) -> Iterator[Lines]:
    """The number and the cells of each line that is not blank."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))
        except UnicodeDecodeError:
            raise InputError("the file is not text in UTF-8") from None
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}") from None


def read_numbers(lines: Lines, labels: int, width: int) -> tuple[list[str], np.ndarray]:
    """Each line's first cells, joined by slashes, and (R, width - labels) numbers or NaN."""
    names, values, marks = [], array("d"), dict[str, int]()
    for number, cells in lines:
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise InputError(f"line {number} has {len(cells)} cells, and the header {width}")
        names.append("/".join(filter(None, map(str.strip, cells[:labels]))))
        text = "".join(numbers := cells[labels:width])
        marks |= {mark: number for mark in ".," if mark in text}
        if len(marks) > 1:
            raise InputError(
                f"its numbers have both points (line {marks['.']}) and commas (line {marks[',']}), "
                "so a spreadsheet may have changed them. Save it with decimal points alone"
            )
        try:
            values.extend([float(cell) if cell else nan for cell in numbers])
        except ValueError:
            values.extend([_number(cell.strip(), number) for cell in numbers])
    table = np.frombuffer(values).reshape(len(names), width - labels)
    if np.isinf(table).any():
        raise InputError(f"the row {names[np.isinf(table).any(axis=1).argmax()]!r} has an infinity")
    return names, table


def _number(cell: str, line: int) -> float:
    try:
        return nan if cell in _MISSING else float(cell.replace(",", "."))
    except ValueError:
        raise InputError(f"line {line}: {cell[:40]!r} is not a number") from None
