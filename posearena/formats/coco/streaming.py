"""COCO results for pictures and videos that no labels list, written as they come."""

from collections.abc import Callable

from posearena.formats import results
from posearena.formats.origins import ASSUMED_FPS, Origin, Place
from posearena.outputs import Kind
from posearena.structures import Poses


def kind_of(origin: Origin) -> Kind:
    return (
        results.TRACKS if origin.tracked else results.BOXES if origin.boxes_only else results.POSES
    )


def append_records(
    extend: Callable[[list[results.Record]], None], origin: Origin, place: Place, poses: Poses
) -> None:
    identity = _identity(origin, place)
    if origin.tracked:
        records = results.track_records(poses, identity)
    elif origin.boxes_only:
        records = results.box_records(poses.scored_boxes, identity)
    else:
        records = results.pose_records(poses, identity)
    extend(records)


def _identity(origin: Origin, place: Place) -> results.Record:
    """The keys that say which picture a record is for. Frames have times, if only assumed ones."""
    are_frames = origin.is_video or origin.tracked
    assumed = place.number / ASSUMED_FPS if are_frames else None
    keys = {
        "image_id": place.number if place.id is None else place.id,
        "file_name": None if origin.is_video else place.name,
        "page": None if origin.is_video else place.frame,
        "seconds": assumed if place.seconds is None else place.seconds,
    }
    return {key: value for key, value in keys.items() if value is not None}
