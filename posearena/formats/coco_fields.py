"""The fields of COCO records as arrays, in the shapes that scripts give them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import compress
from operator import attrgetter
from typing import Any, Self, cast

import msgspec
import numpy as np
import simdjson

from posearena.errors import InputError
from posearena.formats.track_ids import numbered

_NUMBERS = msgspec.json.Decoder(list[float] | None, strict=False)
_JOINTS = msgspec.json.Decoder(list[float | list[float | None] | None] | None, strict=False)
_MARK = -3e300  # No coordinate is anywhere near it.
_NUMBERS_PER_STEP = 2**14  # Few enough that the parser's memory stays in the cache.
_HIGHEST_FLAG = 3  # A third number is a flag or a score, where a coordinate is soon larger.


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
        self._records = self.of(records)
        self._name = name
        self.image = image[self._places]

    def only(self, kept: np.ndarray) -> Self:
        """The records of an (N,) mask."""
        some = copy(self)
        some._places, some.image = self._places[kept], self.image[kept]
        some._records = list(compress(self._records, kept.tolist()))
        return some

    def of(self, values: Sequence[Any]) -> list[Any]:
        """Its own of some values, of which the file's whole list has one for each record."""
        return list(map(values.__getitem__, self._places.tolist()))

    def column(self, field: str) -> list[Any]:
        return list(map(attrgetter(field), self._records))

    def values(self, field: str, dtype: type) -> np.ndarray:
        """(N,) a field's values. One that is left out is NaN, or False."""
        return np.fromiter(map(attrgetter(field), self._records), dtype, len(self._records))

    def joint_count(self, field: str) -> int:
        """How many joints the first such list holds that has any, or 0."""
        texts = (text for text in map(attrgetter(field), self._records) if len(text) > len("null"))
        return next(filter(None, map(joints_in, texts)), 0)

    def lists(self, field: str, width: int, optional: bool = False) -> np.ndarray:
        """(N, width) float64. An `optional` list that is left out, empty or null is all zeros."""
        try:
            array = _table(self.column(field), width)
        except ValueError:
            array = np.zeros((len(self.image), width))
            for row, numbers in self._decoded(field):
                if numbers.shape != (width,) and (numbers.size or not optional):
                    raise self.fault(row, field, _mismatch(numbers, width)) from None
                if not np.isnan(numbers).all():
                    array[row] = numbers
                elif not optional:
                    array[row] = np.nan
        return self.finite(field, array)

    def triples(self, parts: Mapping[str, int], optional: bool = False) -> np.ndarray:
        """(N, K, 3) keypoints, from the fields that hold so many joints each.

        NaN stands for a number that is null, and for the third where a file gives just x and y.
        An `optional` list that is left out or empty is all zeros.
        """
        lists = [self._joints(field, count, optional) for field, count in parts.items()]
        return np.hstack(lists) if lists[1:] else lists[0]

    def _joints(self, field: str, count: int, optional: bool) -> np.ndarray:
        try:
            array = _table(self.column(field), 3 * count).reshape(-1, count, 3)
        except ValueError:
            array = self._loose_joints(field, count, optional)
        if (infinite := np.isinf(array)).any():
            raise self.fault(infinite.nonzero()[0][0], field, "holds infinity")
        return array

    def _loose_joints(self, field: str, count: int, optional: bool) -> np.ndarray:
        """The first list shows whether joints have a third number. One that differs is a slip."""
        array, each = np.zeros((len(self.image), count, 3)), 0
        given = np.zeros(len(array), bool)
        for row, numbers in self._decoded(field):
            # Scripts that give just x and y still pad with COCO's zeros.
            if optional and numbers.size in (0, 2 * count, 3 * count) and not numbers.any():
                continue
            each = each or (2 if numbers.shape in ((2 * count,), (count, 2)) else 3)
            if numbers.shape not in ((each * count,), (count, each)):
                raise self.fault(row, field, _mismatch(numbers, 3 * count, each))
            array[row, :, :each], given[row] = numbers.reshape(count, each), True
        if each == 2:
            if _are_triples(array[given, :, :2].reshape(-1, 2 * count)):
                cause = f"has {2 * count} numbers, not {3 * count}"
                raise self.fault(given.argmax(), field, cause)
            array[given, :, 2] = np.nan
        return array

    def _decoded(self, field: str) -> Iterator[tuple[int, np.ndarray]]:
        for row, text in enumerate(self.column(field)):
            try:
                yield row, _numbers(text)
            except ValueError as error:
                raise self.fault(row, field, f"is not a list of numbers: {error}") from None

    def finite(self, field: str, array: np.ndarray) -> np.ndarray:
        """A field's (N, ...) numbers, checked."""
        if not (finite := np.isfinite(array)).all():
            raise self.fault(np.nonzero(~finite)[0][0], field, "holds NaN, null or infinity")
        return array

    def fault(self, row: int | np.integer, field: str, cause: str) -> InputError:
        return InputError(f"`{self._name}[{self._places[row]}].{field}` {cause}")


def _table(texts: list[msgspec.Raw], width: int) -> np.ndarray:
    """(N, width) float64 from JSON lists of just so many numbers. Anything else is a ValueError.

    simdjson fills an array with no Python float between. It flattens the lists, so a mark after
    each one shows where that ended.
    """
    table, parser, mark = np.empty((len(texts), width)), simdjson.Parser(), b",%g," % _MARK
    step = 1 + _NUMBERS_PER_STEP // (width + 1)
    for start in range(0, len(texts), step):
        some = texts[start : start + step]
        text = b"[%s%s0]" % (mark.join(some), mark)
        try:
            numbers = np.frombuffer(cast(Any, parser.parse(text)).as_buffer(of_type="d"))
        except (TypeError, RuntimeError) as error:
            raise ValueError from error
        rows = numbers[:-1].reshape(len(some), width + 1)
        lists = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("[")) - 1
        if lists != len(some) or (rows[:, width] != _MARK).any():
            raise ValueError
        table[start : start + step] = rows[:, :width]
    return table


def _numbers(text: msgspec.Raw) -> np.ndarray:
    """A list of numbers, or of one list for each joint, with NaN for null. Else a ValueError."""
    values = _JOINTS.decode(text) or []
    if (width := next((len(each) for each in values if type(each) is list), None)) is None:
        return np.array(values, float)
    if any(each and (type(each) is not list or len(each) != width) for each in values):
        raise ValueError("its joints differ in length")
    return np.array([each or [None] * width for each in values], float)


def _mismatch(numbers: np.ndarray, width: int, each: int = 3) -> str:
    if numbers.ndim == 1:
        return f"has {numbers.size} numbers, not {width * each // 3}"
    return f"has {len(numbers)} lists of {numbers.shape[1]} numbers, not {width * each // 3} in all"


def _are_triples(rows: np.ndarray) -> bool:
    """Whether (N, W) numbers read as x, y and a flag or score."""
    if rows.shape[1] % 3:
        return False
    large = abs(rows) > _HIGHEST_FLAG
    return bool(large.any() and not large[:, 2::3].any())


def joints_in(text: msgspec.Raw) -> int:
    """How many joints a list that is still text seems to hold, or 0 if it is no such list."""
    try:
        numbers = _numbers(text)
    except ValueError:
        return 0
    if numbers.ndim > 1:
        return len(numbers)
    paired = len(numbers) % 2 == 0 and (len(numbers) % 3 or (numbers[2::3] > _HIGHEST_FLAG).any())
    return len(numbers) // (2 if paired else 3)


def numbers_in(text: msgspec.Raw) -> int:
    """The length of a list of numbers that is still text, or 0 if it is anything else."""
    try:
        return len(_NUMBERS.decode(text) or ())
    except msgspec.DecodeError:
        return 0


def identifiers(texts: Sequence[msgspec.Raw]) -> list[int | str | None]:
    """Ids that are still JSON. 7.0, "7" and [7] are all 7, and what is no id is None."""
    values = msgspec.json.decode(b"[%s]" % b",".join(text or b"null" for text in texts))
    return [value if type(value) is int else _identifier(value) for value in values]


def _identifier(value: Any) -> int | str | None:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"-?[0-9]{1,18}", value) else value or None
    return int(value) if type(value) in (int, float) and value % 1 == 0 else None


def track_ids_in(texts: Sequence[msgspec.Raw]) -> np.ndarray | None:
    """(N,) from ids that are still JSON, or None if there are none."""
    return numbered(identifiers(texts))
