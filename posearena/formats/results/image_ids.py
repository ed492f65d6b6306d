"""Which of the truth's pictures each COCO result is for.

Its `image_id` may be the labels' own id, a picture's path, name or stem, or a frame's number.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from operator import attrgetter

import numpy as np

from posearena.errors import InputError
from posearena.formats.coco_records import Id, Result, image_rows
from posearena.formats.results.pairing import number_in_name
from posearena.formats.results.paths import UNLISTED
from posearena.formats.results.pictures import Pictures
from posearena.progress import say
from posearena.structures import Annotations
from posearena.structures.boxes import box_iou
from posearena.structures.rows import distinct

_MOST_COMPARED = 50  # Results.
_FRAME_OF_FILE = re.compile(r"(.+)#([0-9]{1,12})")
_NUMBER = re.compile(r"([0-9]{1,18})(\.jpg)?")  # AlphaPose calls a video's frames 0.jpg, 1.jpg, ...


def result_rows(records: Sequence[Result], truth: Annotations) -> np.ndarray:
    """(N,) rows of `truth.images`, or -1 for another frame of a video or an export's other share.

    A `file_name` decides, since a tool that never saw the annotations makes its ids up.
    """
    pictures, rows = Pictures(truth), np.full(len(records), UNLISTED)
    # Only a video's frames have times, and their ids are then their numbers.
    timed = bool(records) and records[0].seconds is not None and len(pictures.frame_numbers()) > 0
    if truth.own_ids and not timed:
        rows = image_rows(records, pictures.images.ids)
    named = any(map(attrgetter("file_name"), records))
    if (named or (rows < 0).any()) and (pictures.images.files != "").any():
        rows = _by_name(records, rows, pictures, truth.own_ids, timed)
    if len(strays := np.flatnonzero(rows == UNLISTED)):
        first, example = records[strays[0]], f"a picture's name, such as {pictures.example!r}"
        if truth.own_ids:
            example = f"one of their ids, such as {truth.images.ids[:1].tolist()}, or {example}"
        raise InputError(
            f"`$[{strays[0]}]` is for image {first.file_name or first.image_id!r}, which the "
            f"annotations do not list ({len(strays):,} of {len(records):,} results are for such "
            f"images). Each `image_id` must be {example}"
        )
    return np.where((rows >= 0) & (rows < len(truth)), rows, -1)


def _by_name(
    records: Sequence[Result], by_id: np.ndarray, pictures: Pictures, own_ids: bool, timed: bool
) -> np.ndarray:
    """(N,) rows of `pictures`, or below 0. `by_id` has those that the labels' own ids give."""
    keys, inverse = distinct(map(attrgetter("file_name", "image_id", "page"), records))
    rows = np.full(len(keys), UNLISTED)
    rows[inverse] = by_id
    places = [_place(*key) for key in keys]
    stills = [
        n
        for n, (name, frame) in enumerate(places)
        if name and frame is None and (keys[n][0] or rows[n] < 0)
    ]
    names = [places[n][0] for n in stills]
    # A tool that numbered one folder's pictures itself would give no name two ids.
    ids_tell_apart = own_ids and len(set(names)) < len(names)
    rows[stills] = pictures.named(names, rows[stills] if ids_tell_apart else None)

    def find_frames(frames: dict[int, tuple[str, int]]) -> None:
        if frames:
            videos, numbers = zip(*frames.values(), strict=True)
            rows[list(frames)] = pictures.numbered(videos, np.array(numbers))

    find_frames({n: (name, at) for n, (name, at) in enumerate(places) if at is not None})
    if (rows == UNLISTED).any() and (numbers := _numbers([key[1] for key in keys])):
        videos = [key[0] or "" for key in keys]
        stems = {} if any(videos) or timed else _stem_numbers(pictures)
        if stems.keys() >= set(numbers):
            rows[:] = [stems[number] for number in numbers]
        elif (rows == UNLISTED).all() and (
            any(videos) or timed or (not own_ids and _may_be_frames(numbers, pictures))
        ):
            find_frames(dict(enumerate(zip(videos, numbers, strict=True))))
    return rows[inverse]


def _place(file_name: str | None, id: Id, page: int | None) -> tuple[str, int | None]:
    """The file that a result names, if any, and its frame within that, if it gives one."""
    name = file_name or (id if isinstance(id, str) else "")
    if page is None and "#" in name and (found := _FRAME_OF_FILE.fullmatch(name)):
        return found[1], int(found[2])
    return name, page


def _numbers(ids: list[Id]) -> list[int]:
    """The ids as numbers from 0, or none unless all are."""
    found = [_NUMBER.fullmatch(str(id)) for id in ids]
    return [int(each[1]) for each in found if each] if all(found) else []


def _stem_numbers(pictures: Pictures) -> dict[int, int]:
    """The row of each picture whose name is a number, which Ultralytics gives as its id."""
    names = pictures.images.names.tolist()
    numbers = [None if _FRAME_OF_FILE.fullmatch(name) else number_in_name(name) for name in names]
    counts = Counter(numbers)
    return {n: row for row, n in enumerate(numbers) if n is not None and counts[n] == 1}


def _may_be_frames(numbers: list[int], pictures: Pictures) -> bool:
    """Not if they stop short of most labelled frames, as a count of the labelled ones would."""
    frames = pictures.frame_numbers()
    if reaching := 2 * np.count_nonzero(frames <= max(numbers)) > len(frames):
        say("Reading each `image_id` as the number of a video's frame, from 0")
    return bool(reaching)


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
    if not len(rows) or records[0].file_name or not truth.own_ids:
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
