"""The records of a COCO file.

Only the fields declared here are parsed, so segmentations, which are most of a file, are skipped.
Lists of numbers stay text until they go into an array: as Python floats they would take four
times the memory.
"""

from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from posearena.structures import Skeleton

Id = int | str
Side = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
NULL = msgspec.Raw(b"null")
_ABSENT = msgspec.Raw()
# How datasets of videos spell the keys of an image, the commonest first.
VIDEO_KEYS = "video_id", "vid_id", "seq_id", "sequence_id", "video_name"
FRAME_KEYS = "frame_id", "frame_index", "frame_idx", "frame_number", "frame"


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
    video_id: msgspec.Raw = _ABSENT
    seq_id: msgspec.Raw = _ABSENT
    sequence_id: msgspec.Raw = _ABSENT
    video_name: msgspec.Raw = _ABSENT
    frame_id: msgspec.Raw = _ABSENT
    frame_index: msgspec.Raw = _ABSENT
    frame_idx: msgspec.Raw = _ABSENT
    frame_number: msgspec.Raw = _ABSENT
    frame: msgspec.Raw = _ABSENT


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
    instance_id: msgspec.Raw = _ABSENT
    attributes: msgspec.Raw = _ABSENT


class Dataset(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[Annotation] = []  # A test set has none.
    info: msgspec.Raw = NULL
    videos: msgspec.Raw = NULL


class Result(Posed, gc=False, kw_only=True):
    score: float | None
    file_name: str | None = None
    page: Side | None = None
    seconds: float | None = None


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
