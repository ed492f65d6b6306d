"""The records of a COCO file, and their fields as arrays.

Only the fields declared here are parsed, so segmentations, which are most of a file, are skipped.
Lists of numbers stay text until they go into an array: as Python floats they would take four
times the memory.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat, starmap
from operator import attrgetter
from types import GenericAlias
from typing import Annotated, Any

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.structures import Skeleton

Id = int | str
Side = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
NULL = msgspec.Raw(b"null")
_ABSENT = msgspec.Raw()

_NUMBERS = msgspec.json.Decoder(list[float] | None, strict=False)


class Category(msgspec.Struct):
    id: Id
    name: str = ""
    keypoints: list[str] | None = None
    skeleton: list[tuple[int, int]] | None = None
    sigmas: list[float] | None = None
    flip_pairs: list[tuple[int | str, int | str]] | None = None
    flip_idx: list[int] | None = None


class ImageMarks(msgspec.Struct, gc=False, kw_only=True):
    """Keys that tell PoseTrack's dialect. They are here so that one pass serves for both."""

    is_labeled: msgspec.Raw = _ABSENT
    vid_id: msgspec.Raw = _ABSENT


class AnnotationMarks(msgspec.Struct, gc=False, kw_only=True):
    bbox_head: msgspec.Raw = _ABSENT
    scores: msgspec.Raw = _ABSENT
    track_id: msgspec.Raw = _ABSENT


class Image(ImageMarks, gc=False):
    id: Id
    file_name: str = ""
    width: Side | None = None
    height: Side | None = None
    crowd_index: float | None = msgspec.field(default=None, name="crowdIndex")


class Posed(AnnotationMarks, gc=False, kw_only=True):
    """What annotations and results share. The last four lists are COCO-WholeBody's."""

    image_id: Id
    category_id: Id | None = None
    bbox: msgspec.Raw = NULL
    keypoints: msgspec.Raw = NULL
    foot_kpts: msgspec.Raw = NULL
    face_kpts: msgspec.Raw = NULL
    lefthand_kpts: msgspec.Raw = NULL
    righthand_kpts: msgspec.Raw = NULL


class Annotation(Posed, gc=False, kw_only=True):
    area: float | None = None
    iscrowd: bool | float | None = None
    num_keypoints: int | None = None


class Dataset(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[Annotation] = []  # A test set has none.
    info: msgspec.Raw = NULL


class Result(Posed, gc=False, kw_only=True):
    score: float
    file_name: str | None = None
    page: Side | None = None
    seconds: float | None = None


class Selection:
    """N of a file's records, ordered by image, which remember their places for messages.

    Args:
        records: A whole list of the file.
        image: For each of them, the row of its image, or -1 to leave it out.
        name: The list's JSON path, such as `$.annotations`.
    """

    def __init__(self, records: Sequence[Any], image: np.ndarray, name: str) -> None:
        kept = np.flatnonzero(image >= 0)
        self._places = kept[image[kept].argsort(kind="stable")]
        self._records = list(map(records.__getitem__, self._places.tolist()))
        self._name = name
        self.image = image[self._places]

    def values(self, field: str, dtype: type) -> np.ndarray:
        """(N,) a field's values. One that is left out is NaN, or False."""
        return np.fromiter(map(attrgetter(field), self._records), dtype, len(self._records))

    def lists(self, field: str, width: int, optional: bool = False) -> np.ndarray:
        """(N, width) float64. An `optional` list that is left out or empty is all zeros."""
        texts = list(map(attrgetter(field), self._records))
        try:
            array = _table(texts, width)
        except msgspec.DecodeError:
            array = _table(list(self._checked(field, width, optional)), width)
        return self.finite(field, array)

    def triples(self, parts: Mapping[str, int], optional: bool = False) -> np.ndarray:
        """(N, K, 3) keypoints, from the fields that hold so many joints each."""
        lists = [self.lists(field, 3 * count, optional) for field, count in parts.items()]
        return (np.hstack(lists) if lists[1:] else lists[0]).reshape(-1, sum(parts.values()), 3)

    def _checked(self, field: str, width: int, optional: bool) -> Iterator[msgspec.Raw]:
        """Each record's list, with zeros for an absent one, up to the first that does not fit."""
        zeros = msgspec.Raw(msgspec.json.encode([0] * width))
        for row, text in enumerate(map(attrgetter(field), self._records)):
            try:
                count = len(_NUMBERS.decode(text) or ())
            except msgspec.DecodeError as error:
                raise self._fault(row, field, f"is not a list of numbers: {error}") from None
            if count != width and (count or not optional):
                raise self._fault(row, field, f"has {count} numbers, not {width}")
            yield text if count else zeros

    def finite(self, field: str, array: np.ndarray) -> np.ndarray:
        """A field's (N, ...) numbers, checked: JSON has no NaN, but the text "nan" reads as one."""
        if not (finite := np.isfinite(array)).all():
            raise self._fault(np.nonzero(~finite)[0][0], field, "holds NaN or infinity")
        return array

    def _fault(self, row: int, field: str, cause: str) -> InputError:
        return InputError(f"`{self._name}[{self._places[row]}].{field}` {cause}")


def _table(texts: list[msgspec.Raw], width: int) -> np.ndarray:
    """(N, width) float64 from JSON lists of just that length. The loop runs wholly in C."""
    decoder = msgspec.json.Decoder(GenericAlias(tuple, (float,) * width), strict=False)
    row = struct.Struct(f"{width}d")
    rows = np.fromiter(starmap(row.pack, map(decoder.decode, texts)), f"V{row.size}", len(texts))
    return rows.view(float).reshape(-1, width)


def numbers_in(text: msgspec.Raw) -> int:
    """The length of a list of numbers that is still text, or 0 if it is anything else."""
    try:
        return len(_NUMBERS.decode(text) or ())
    except msgspec.DecodeError:
        return 0


def image_rows(records: Sequence[Posed], ids: np.ndarray) -> np.ndarray:
    """(N,) the row in `ids` of each record's image, or -1. The id 7 is the same as "7"."""
    listed = ids.tolist()

    def rows_of(known: Iterable[Id], named: Iterable[Id]) -> np.ndarray:
        rows = dict(zip(known, range(len(listed)), strict=True))
        return np.fromiter(map(rows.get, named, repeat(-1)), np.int64, len(records))

    rows = rows_of(listed, map(attrgetter("image_id"), records))
    if (rows < 0).any():  # Comparing text is slower, and seldom needed.
        return rows_of(map(str, listed), (str(record.image_id) for record in records))
    return rows


def category_ids(records: Sequence[Posed]) -> set[str]:
    """The categories that the records name, as text."""
    return {str(id) for id in set(map(attrgetter("category_id"), records)) if id is not None}


def category_record(skeleton: Skeleton, id: Id = 1) -> dict[str, Any]:
    limbs = (skeleton.limb_ends + 1).tolist()
    return {"id": id, "name": "person", "keypoints": skeleton.joints, "skeleton": limbs}


def positions(triples: np.ndarray) -> np.ndarray:
    """(N, K, 2) contiguous joints from (N, K, 3) float64 keypoints."""
    # As one complex number a point is copied whole, which is several times faster.
    return triples[..., :2].view(complex).copy().view(float)


def flat_rows(triples: np.ndarray) -> np.ndarray:
    """(N, K, 3) keypoints as COCO lists them: (N, 3K)."""
    return triples.reshape(-1, 3 * triples.shape[1])


def corners(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) boxes from COCO's x, y, width, height."""
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def origin_and_size(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) boxes as COCO's x, y, width, height."""
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
