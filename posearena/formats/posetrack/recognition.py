"""Whether a file is PoseTrack's. From 2018 on it has COCO's lists, and only its records differ."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from posearena.errors import InputError
from posearena.formats.coco_records import AnnotationMarks, Dataset, ImageMarks
from posearena.formats.probe import Probe
from posearena.formats.skeletons import POSETRACK17, POSETRACK18
from posearena.gaps import attempt
from posearena.structures.names import canonical_name

_OWN_JOINTS = set(POSETRACK17.joints), set(POSETRACK18.joints)
_FALSE = b"false", b"0"


class _Category(msgspec.Struct):
    keypoints: list[str] | None = None


class _Outline(msgspec.Struct):
    """For a file that COCO's stricter records do not fit."""

    images: list[ImageMarks]
    annotations: list[AnnotationMarks] = []
    categories: list[_Category] | None = None


def is_sequence(file: Probe) -> bool | None:
    """None for a file that shows neither: it has no annotations, or is something else entirely.

    COCO files often have `vid_id`, `scores` or `track_id`, so no one key is enough.
    """
    if "annolist" in file.keys or "is_labeled" in file.fields("annolist"):
        return True
    if "images" not in file.keys or not (lists := file.fit(Dataset) or file.fit(_Outline)):
        return None
    marks = _held(lists.images, "is_labeled", "vid_id") | _held(lists.annotations, "bbox_head")
    joints = [set(map(canonical_name, each.keypoints or ())) for each in lists.categories or ()]
    if lists.categories is None or any(names in _OWN_JOINTS for names in joints):
        if marks or _held(lists.annotations, "scores"):
            return True
    elif marks - {"vid_id"} and (len(marks) > 1 or _held(lists.annotations, "track_id")):
        return True
    if "is_labeled" in marks and any(bytes(each.is_labeled) in _FALSE for each in lists.images):
        raise InputError(
            f"{file.path}: could be COCO or PoseTrack. Some of its images are not `is_labeled`: "
            "COCO would take them for background, and PoseTrack would leave them out. Remove "
            "those images or, if they are frames of videos, give every image its `vid_id`"
        )
    return False if lists.annotations else None


def _held(records: Sequence[Any], *keys: str) -> set[str]:
    return {key for key in keys if any(map(attrgetter(key), records))}


def holds_sequences(folder: Probe, files: Sequence[Path]) -> bool:
    """The smallest of its files that shows it decides: the others may be COCO's, and huge."""
    for path in sorted(filter(Path.is_file, files), key=lambda path: path.stat().st_size):
        if isinstance(answer := attempt(is_sequence, folder.at(path)), bool):
            return answer
    return False
