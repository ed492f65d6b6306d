"""The records of a COCO file, and their lists of numbers as arrays.

Only the fields declared here are parsed. Segmentations, which are most of a file, are skipped.
"""

import struct
from collections.abc import Iterable

import msgspec
import numpy as np

from posearena.errors import InputError

Id = int | str


class Category(msgspec.Struct):
    id: Id
    name: str = ""
    keypoints: list[str] | None = None
    skeleton: list[tuple[int, int]] | None = None
    sigmas: list[float] | None = None


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str = ""
    width: int | None = None
    height: int | None = None
    crowd_index: float | None = msgspec.field(default=None, name="crowdIndex")


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id | None = None
    # Left as text until it goes into the array: Python floats would take four times the memory.
    keypoints: msgspec.Raw = msgspec.Raw(b"null")
    bbox: tuple[float, ...] | None = None
    area: float | None = None
    iscrowd: bool | None = None
    num_keypoints: int | None = None


class Dataset(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[Annotation] = []  # A test set has none.


class Result(msgspec.Struct, gc=False):
    image_id: Id
    score: float
    category_id: Id | None = None
    keypoints: tuple[float, ...] = ()
    bbox: tuple[float, ...] | None = None


def as_array(rows: Iterable[tuple[int, tuple[float, ...]]], width: int, field: str) -> np.ndarray:
    """(N, width) float64 from numbered records' lists. `field` is like `FILE: $[{}].bbox`."""
    pack, packed, numbers = struct.Struct(f"{width}d").pack, bytearray(), []
    for number, row in rows:
        if len(row) != width:
            place = field.replace("{}", str(number))
            raise InputError(f"{place} has {len(row)} numbers, where {width} are needed")
        packed += pack(*row)
        numbers.append(number)
    array = np.frombuffer(packed).reshape(-1, width)
    if not (finite := np.isfinite(array)).all():
        place = field.replace("{}", str(numbers[finite.all(axis=1).argmin()]))
        raise InputError(f"{place} holds NaN or infinity")
    return array


def corners(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) boxes from COCO's x, y, width, height."""
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def origin_and_size(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) boxes as COCO's x, y, width, height."""
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
