"""Which of the truth's pictures each COCO result is for."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import PurePosixPath

import numpy as np

from posearena.errors import InputError
from posearena.formats.coco.records import Result, image_rows
from posearena.structures import Annotations, Images
from posearena.structures.boxes import box_iou

_MOST_COMPARED = 50  # Results.
_SHORTENINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda path: PurePosixPath(path).name,
    lambda path: PurePosixPath(path).stem,
)


def result_rows(records: Sequence[Result], truth: Annotations) -> np.ndarray:
    """(N,) rows of `truth.images`, or -1 for a picture of an unsplit export's other share.

    A `file_name` decides, since a tool that never saw the annotations makes its ids up.
    """
    images = Images.concatenate([truth.images, truth.set_aside or truth.images[:0]])
    rows, names = image_rows(records, images.ids), list(map(attrgetter("file_name"), records))
    if any(names) and (images.files != "").any():
        rows = _by_name(names, rows.tolist(), images.files.tolist())
    if len(strays := np.flatnonzero(rows < 0)):
        first = records[strays[0]]
        raise InputError(
            f"`$[{strays[0]}]` is for image {first.file_name or first.image_id!r}, which the "
            f"annotations do not list ({len(strays):,} of {len(records):,} results are for such "
            "images)"
        )
    return np.where(rows < len(truth), rows, -1)


def _by_name(names: list[str | None], rows_of_ids: list[int], files: list[str]) -> np.ndarray:
    """(N,) the row of each name among `files`: by its path, its last part, or else its stem."""
    paths = {name: name.replace("\\", "/") for name in set(names) if name}
    pairs = {(name, row) for name, row in zip(names, rows_of_ids, strict=True) if name}
    if all(row >= 0 and _ends_alike(paths[name], files[row]) for name, row in pairs):
        return np.array(rows_of_ids)
    found: dict[str | None, int] = {}
    for shorten in _SHORTENINGS:
        keys = list(map(shorten, files))
        counts, rows = Counter(keys), dict(zip(keys, range(len(keys)), strict=True))
        for name in paths.keys() - found:
            if (count := counts[key := shorten(paths[name])]) > 1:
                raise InputError(f"{count} of the annotations' pictures could be its {name!r}")
            found |= {name: rows[key]} if count else {}
    each = zip(names, rows_of_ids, strict=True)
    return np.array([found.get(name, -1) if name else row for name, row in each])


def _ends_alike(one: str, other: str) -> bool:
    return f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")


def refuse_stems_as_ids(
    records: Sequence[Result],
    rows: np.ndarray,
    boxes_of: Callable[[slice], np.ndarray],
    truth: Annotations,
) -> None:
    """Stop if the ids fit the labels far better as the numbers in the pictures' file names.

    Args:
        rows: (N,) the pictures that the results were paired with, by those ids.
        boxes_of: The (M, 4) boxes around some of the results, in pixels.
    """
    if not len(rows) or records[0].file_name:
        return
    some = slice(None, None, len(rows) // _MOST_COMPARED + 1)
    rows = rows[some]
    ids, files = truth.images.ids[rows].tolist(), truth.images.files
    numbers = list(map(_number, files[rows].tolist()))
    if numbers == ids or None in numbers:
        return
    by_number = {_number(name): row for row, name in enumerate(files.tolist())}
    if not by_number.keys() >= set(ids):
        return

    def fit(pictures: list[int]) -> float:
        labelled = (truth.people_in(row).boxes for row in pictures)
        return sum(
            box_iou(a, b).max(initial=0) for a, b in zip(boxes_of(some), labelled, strict=True)
        )

    if fit([by_number[id] for id in ids]) > 1.2 * fit(rows.tolist()):
        raise InputError(
            "its `image_id`s fit the labels better as the numbers in the pictures' file names than "
            "as the annotations' ids, which they also match. Give each result its `file_name`, or "
            "its picture's true id"
        )


def _number(path: str) -> int | None:
    stem = path.rpartition("/")[2].rpartition(".")[0]
    return int(stem) if stem.isdecimal() and len(stem) < 19 else None
