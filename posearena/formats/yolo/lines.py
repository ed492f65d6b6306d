"""YOLO's text files, of labels or results: a line of numbers for each body."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from posearena.errors import InputError
from posearena.progress import Progress
from posearena.structures.rows import Rows

BOX_COLUMNS = 5  # The class, then the box's centre, width and height.
_FILES_AT_ONCE = 2000
_LONGEST_SHOWN = 30


@dataclass(frozen=True, eq=False)
class Lines(Rows):
    """N lines, in the order of their files.

    Attributes:
        file: (N,) index among the files.
        number: (N,) from 1.
        width: (N,) how many values each has.
        values: (N, W), padded with NaN.
    """

    file: np.ndarray
    number: np.ndarray
    width: np.ndarray
    values: np.ndarray

    @property
    def boxes(self) -> np.ndarray:
        """(N, 4) corners, in fractions of the picture."""
        centres, halves = self.values[:, 1:3], self.values[:, 3:5] / 2
        return np.hstack([centres - halves, centres + halves])

    def joint_values(self, count: int, each: int) -> np.ndarray:
        """(N, `count`, `each`) x and y in fractions of the picture, and perhaps a third value."""
        return self.values[:, BOX_COLUMNS : BOX_COLUMNS + count * each].reshape(-1, count, each)

    def refuse(self, faulty: np.ndarray, paths: Sequence[str | None], fault: str) -> None:
        """Stop at the first line that is (N,) `faulty`."""
        if faulty.any():
            row = faulty.argmax()
            raise InputError(f"{paths[self.file[row]]}: line {self.number[row]} {fault}")


def text_lines(path: str) -> list[str]:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read().decode(errors="replace").removeprefix("\ufeff").splitlines()


def first_lines(paths: Iterable[str | None]) -> Iterator[tuple[str, list[str]]]:
    """Each file's path with each of its lines as words, to judge a few of them."""
    for path in filter(None, paths):
        yield from ((path, words) for line in text_lines(path) if (words := line.split()))


def batches(count: int, title: str) -> Iterator[range]:
    """The rows of so many files, with a progress bar if they take any time."""
    if count <= _FILES_AT_ONCE:
        yield range(count)
        return
    with Progress(title, count) as progress:
        for start in range(0, count, _FILES_AT_ONCE):
            yield (rows := range(start, min(start + _FILES_AT_ONCE, count)))
            progress.update(rows.stop)


def read_files(
    paths: Sequence[str | None], rows: range, widths: Collection[int], expected: str
) -> Lines:
    """These rows of `paths`, whose lines have one of the `widths`, as `expected` says in words."""
    places: list[tuple[int, int, int]] = []
    texts = defaultdict(list)
    for row in rows:
        path = paths[row]
        for number, line in enumerate(text_lines(path) if path else (), 1):
            if not (width := len(line.split())):
                continue
            if width not in widths:
                _require_numbers(path, number, line)
                raise InputError(f"{path}: line {number} has {width} numbers, but {expected}")
            places.append((row, number, width))
            texts[width].append(line)
    file, line_number, line_width = np.array(places, np.int64).reshape(-1, 3).T
    values = np.full((len(places), max(widths)), np.nan)
    for width, lines in texts.items():
        try:
            values[line_width == width, :width] = np.loadtxt(lines, comments=None, ndmin=2)
        except ValueError:
            for (row, number, _), line in zip(
                (place for place in places if place[2] == width), lines, strict=True
            ):
                _require_numbers(paths[row], number, line)
            raise
    read = Lines(file, line_number, line_width, values)
    classes = values[:, 0]
    whole = (classes >= 0) & (classes < 2**31) & (classes == classes.round())
    read.refuse(~whole, paths, "must begin with its class, a whole number from 0")
    return read


def _require_numbers(path: str | None, number: int, line: str) -> None:
    for word in line.split():
        try:
            np.loadtxt([word], comments=None)
        except ValueError:
            raise InputError(
                f"{path}: line {number} has {word[:_LONGEST_SHOWN]!r}, which is not a number. "
                "YOLO's files are UTF-8, with decimal points, and spaces between the numbers"
            ) from None
