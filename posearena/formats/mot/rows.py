"""The lines of a MOTChallenge file: frame, id, left, top, width, height, score, and three more."""

import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.numeric_csv import Lines, csv_lines, read_numbers
from posearena.formats.probe import Probe
from posearena.structures.rows import Rows

LAYOUT = "frame, id, left, top, width, height, score"
LARGEST = 1e12  # Of any number. Beyond it lie no frames or pixels, and whole numbers soon blur.
_NEEDED, _USED = 6, 8  # Columns.
# A whole frame and id tell a row from YOLO's, in which a class is followed by fractions.
_ROW = r'("?\d+(\.0*|\.\d+e\+\d+)?"?[,;\s]+){2}("?[\d.e+-]+"?[,;\s]+){3}'
_HEADER = r"\W*frame\w*\W+\w*id\W+\w*(left|x1?)\W+\w*(top|y1?)\W+\w*(w|width)\W+\w*(h|height)\b"


@dataclass(frozen=True, eq=False)
class Boxes(Rows):
    """A file's N boxes, by frame. As in the file, frames and pixels count from 1.

    Attributes:
        frames: (N,) ascending.
        ids: (N,) identities. A detector's are all -1.
        boxes: (N, 4) x0, y0, x1, y1.
        scores: (N,) 1 where there is none. In the truth, 0 marks a box that does not count.
        classes: (N,) in the truth of MOT16 and later. Other files have -1, or a ground position.
        lines: (N,) for messages.
    """

    frames: np.ndarray
    ids: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    lines: np.ndarray

    def refuse(self, faulty: np.ndarray, cause: str) -> None:
        """Name the first line of an (N,) mask."""
        if faulty.any():
            raise InputError(f"line {self.lines[faulty].min()} {cause}")

    def require_identities(self) -> None:
        order = np.lexsort([self.ids, self.frames])
        repeated = np.zeros(len(self), bool)
        repeated[order[1:]] = (np.diff(self.frames[order]) == 0) & (np.diff(self.ids[order]) == 0)
        self.refuse(repeated & (self.ids == -1), "has the id -1, so these are boxes with no tracks")
        self.refuse(repeated, "repeats the id of another box in its frame")


def opens_as_boxes(probe: Probe) -> bool:
    """Whether it is named as the truth is, or begins with such a row or their header."""
    if probe.path.name.lower() == "gt.txt":
        return True
    return probe.suffix == ".txt" and bool(re.match(f"{_ROW}|{_HEADER}", probe.start, re.I))


def read_rows(path: Path) -> Boxes:
    """The numbers may be parted by commas, semicolons, tabs or spaces."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    probe = Probe(path)
    opening = next((line for line in probe.start.splitlines() if not line.startswith("#")), "")
    if probe.opening in ("[", "{"):
        raise InputError(f"{path}: {probe.description}, and MOTChallenge's lines are {LAYOUT}")
    delimiter = next((mark for mark in ";\t," if mark in opening), " ")
    with naming(path), csv_lines(path, delimiter) as lines:
        table, numbers = _numbers(lines)
        order = np.argsort(table[:, 0], kind="stable")
        return _checked(table[order], numbers[order])


def _numbers(lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    """(N, 8) with NaN for the cells that are left out, and (N,) the numbers of their lines."""
    lines = (line for line in lines if not line[1][0].startswith("#"))
    first = next(lines, None)
    if first and not re.match(_HEADER, " ".join(first[1])[:200], re.IGNORECASE):
        lines = chain([first], lines)
    evened = ((n, [str(n), *cells, *[""] * _USED][: 1 + _USED]) for n, cells in lines)
    numbers, table = read_numbers(evened, 1, 1 + _USED)
    return table, np.array(numbers, np.int64)


def _checked(table: np.ndarray, lines: np.ndarray) -> Boxes:
    known = np.nan_to_num(table).clip(-LARGEST, LARGEST)
    corner, size = known[:, 2:4], known[:, 4:6]
    rows = Boxes(
        frames=known[:, 0].astype(np.int64),
        ids=known[:, 1].astype(np.int64),
        boxes=np.hstack([corner, corner + size]),
        scores=np.nan_to_num(table[:, 6], nan=1),
        classes=np.nan_to_num(table[:, 7], nan=-1),
        lines=lines,
    )
    rows.refuse(np.isnan(table[:, :_NEEDED]).any(axis=1), f"needs the numbers {LAYOUT}")
    rows.refuse((abs(known) == LARGEST).any(axis=1), f"has a number past {LARGEST:.0e}")
    rows.refuse(
        (known[:, :2] % 1 != 0).any(axis=1), f"has a fraction for its frame or id ({LAYOUT})"
    )
    rows.refuse(rows.frames < 1, "has a frame below 1, and MOTChallenge's frames count from 1")
    return rows
