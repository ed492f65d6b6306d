"""YOLO's text files, of labels or results: a line of numbers for each body."""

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
    texts, places = [], []
    for row in rows:
        path = paths[row]
        for number, line in enumerate(text_lines(path) if path else (), 1):
            if line and not line.isspace():
                texts.append(line)
                places.append((row, number))
    file, numbers = np.array(places, np.int64).reshape(-1, 2).T
    read = Lines(file, numbers, 0 * file, np.full((len(texts), max(widths)), np.nan))
    values = read.values

    def parsed(lines: list[str], among: np.ndarray | slice) -> bool:
        try:
            block = np.loadtxt(lines, comments=None, ndmin=2)
        except ValueError:
            return False
        if fits := (width := block.shape[1]) in widths:
            values[among, :width], read.width[among] = block, width
        return fits

    # Counting each line's words takes as long as parsing them, and is seldom needed.
    if texts and not parsed(texts, slice(None)):
        counts = np.array([len(text.split()) for text in texts])
        for among in (np.flatnonzero(counts == count) for count in dict.fromkeys(counts.tolist())):
            if not parsed([texts[n] for n in among], among):
                odd = next(n for n in among if not parsed([texts[n]], among[:1]))
                fault = _fault(texts[odd].split(), expected)
                raise InputError(f"{paths[file[odd]]}: line {numbers[odd]} {fault}")
    classes = values[:, 0]
    whole = (classes >= 0) & (classes < 2**31) & (classes == classes.round())
    read.refuse(~whole, paths, "must begin with its class, a whole number from 0")
    return read


def _fault(words: list[str], expected: str) -> str:
    for word in words:
        try:
            float(word.encode("ascii").replace(b"_", b"?"))
        except ValueError:
            return (
                f"has {word[:_LONGEST_SHOWN]!r}, which is not a number. YOLO's files are UTF-8, "
                "with decimal points, and spaces between the numbers"
            )
    return f"has {len(words)} numbers, but {expected}"
