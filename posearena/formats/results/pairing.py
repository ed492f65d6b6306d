"""Which of the truth's pictures each COCO result is for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import PurePosixPath

import numpy as np

from posearena.errors import InputError
from posearena.formats.coco_records import Result, image_rows
from posearena.formats.records import Records
from posearena.structures import Annotations, Images, Poses, Skeleton
from posearena.structures.boxes import box_iou

_MOST_COMPARED = 50  # Results.


def paired(
    records: Records, images: Images, skeleton: Skeleton | None, truth: Annotations
) -> Sequence[Poses]:
    """A tool's poses for each row of `truth.images`, on the truth's skeleton.

    Args:
        records: Their `image` is a row of `images`.
        images: The pictures as the tool names them: by `files`, and `frames` of a video.
        skeleton: The tool's. Without one, its joints must be the truth's, in that order.
    """
    listed = Images.concatenate([truth.images, truth.set_aside or truth.images[:0]])
    names = images.names.tolist()
    rows = _by_name(names, [-1] * len(names), listed.names.tolist())[records.image]
    if len(strays := np.flatnonzero(rows < 0)):
        raise InputError(
            f"it has poses for {names[records.image[strays[0]]]!r}, which the annotations do not "
            f"list ({len(strays):,} of {len(rows):,} poses are for such images)"
        )
    if skeleton is not None:
        skeleton.require_shared(truth.skeleton)
        records = records.converted(skeleton, truth.skeleton)
    elif (count := records.joints.shape[1]) != len(truth.skeleton):
        raise InputError(f"its poses have {count} joints, and the labels' {len(truth.skeleton)}")
    return replace(records, image=rows)[rows < len(truth)].as_results(len(truth))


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


def _by_name(names: Sequence[str | None], rows_of_ids: list[int], files: list[str]) -> np.ndarray:
    """(N,) the row among `files` of each name, or that of the id where there is no name."""
    by_stem, ids_of = defaultdict(list), defaultdict(set)
    for row, file in enumerate(files):
        by_stem[PurePosixPath(file).stem].append(row)
    for name, row in zip(names, rows_of_ids, strict=True):
        ids_of[name].add(row)
    # A tool that numbered one folder's pictures itself would give no name two ids.
    ids_tell_apart = any(len(rows) > 1 for name, rows in ids_of.items() if name)

    @cache
    def find(name: str | None, row_of_id: int) -> int:
        if not name:
            return row_of_id
        path = PurePosixPath(name.replace("\\", "/"))
        named = by_stem[path.stem]
        named = [row for row in named if files[row].endswith(path.suffix)] or named
        rows = [row for row in named if _ends_alike(path, PurePosixPath(files[row]))]
        if named == [row_of_id] or (ids_tell_apart and row_of_id in rows):
            return row_of_id
        if len(rows) > 1:
            raise InputError(
                f"{len(rows)} of the annotations' pictures could be its {name!r}. Give its folder "
                "too, or predict on the annotation file"
            )
        return rows[0] if rows else -1

    return np.array(list(map(find, names, rows_of_ids)), np.int64)


def _ends_alike(one: PurePosixPath, other: PurePosixPath) -> bool:
    """Whether the two lie in the same folders, as far as both name them."""
    return all(a == b for a, b in zip(one.parts[-2::-1], other.parts[-2::-1], strict=False))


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
    numbers = list(map(number_in_name, files[rows].tolist()))
    if numbers == ids or None in numbers:
        return
    by_number = {number_in_name(name): row for row, name in enumerate(files.tolist())}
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


def number_in_name(path: str) -> int | None:
    """The id that a name such as COCO's `000000000785.jpg` spells, if it is one."""
    stem = path.rpartition("/")[2].rpartition(".")[0]
    return int(stem) if stem.isdecimal() and len(stem) < 19 else None
