"""Results that come as one list of poses for each picture, often in a file of its own."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from posearena.errors import InputError
from posearena.formats.coco_fields import Selection
from posearena.formats.jsonfiles import read_json
from posearena.formats.probe import Probe
from posearena.formats.records import Records
from posearena.progress import with_progress

_MOST_PROBED = 20  # Files of a folder.
_EMPTY_BYTES = 4  # `[]` and a line's end, which any tool may have written.


def any_file(probe: Probe, fits: Callable[[Probe], Any], ending: str = ".json") -> bool:
    """Whether this file fits, or one of the first few in this folder. It may hold a million."""
    if not probe.path.is_dir():
        return bool(fits(probe))
    files = (path for path in _files(probe.path, ending) if path.stat().st_size > _EMPTY_BYTES)
    return any(map(fits, map(Probe, islice(files, _MOST_PROBED))))


def result_files(path: Path, ending: str = ".json") -> list[Path]:
    """The one file, or those of a folder."""
    return sorted(_files(path, ending), key=str) if path.is_dir() else [path]


def _files(folder: Path, ending: str) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(ending) and not entry.name.startswith(".") and entry.is_file():
                yield folder / entry.name


def read_each(files: Sequence[Path], type: Any) -> list[Any]:
    listed = with_progress(files, "Reading the results", len(files))
    return [read_json(file, type, strict=False) for file in listed]


class Gathered(Selection):
    """The records of several pictures as one list.

    Args:
        lists: Each picture's records.
        places: Where each of those lists is, for messages, or nothing if the caller says so.
    """

    def __init__(self, lists: Sequence[Sequence[Any]], places: Callable[[int], str]) -> None:
        image = np.arange(len(lists)).repeat(list(map(len, lists)))
        super().__init__([record for each in lists for record in each], image, "")
        self._place_of = places

    def fault(self, row: int | np.integer, field: str, cause: str) -> InputError:
        picture = int(self.image[row])
        number, place = row - self.image.searchsorted(picture) + 1, self._place_of(picture)
        return InputError(f"{place}{', ' * bool(place)}pose {number}: `{field}` {cause}")


def detected(image: np.ndarray, triples: np.ndarray, **known: np.ndarray) -> Records:
    """From (N, K, 3) x, y and confidence, in which a joint that was not found has confidence 0."""
    joints = np.where(triples[..., 2:] <= 0, np.nan, triples[..., :2])
    return Records.of(image, joints, joint_scores=triples[..., 2], **known)


def as_floats(ids: np.ndarray | None, count: int) -> np.ndarray:
    """(N,) track ids as `Records` holds them."""
    return np.full(count, np.nan) if ids is None else ids.astype(float)
