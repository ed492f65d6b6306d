"""COCO files whose pictures are the frames of videos, and whose bodies have track ids."""

import re
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import msgspec
import numpy as np

from posearena.formats.coco_fields import identifiers
from posearena.formats.coco_records import FRAME_KEYS, VIDEO_KEYS, Annotation, Image
from posearena.structures import Annotations, Images
from posearena.structures.rows import distinct

_FRAME_IN_NAME = re.compile(r"(.*?)[-_ ]?([0-9]{1,18})\.\w+")
_Fields = msgspec.json.Decoder(dict[str, msgspec.Raw])


class _Video(msgspec.Struct):
    id: int | str
    fps: float | None = None


def track_texts(records: Sequence[Annotation]) -> list[msgspec.Raw] | None:
    """Each annotation's track id, still as JSON, or None if the file has none."""
    for key in "track_id", "instance_id":
        if any(map(attrgetter(key), records)):
            return list(map(attrgetter(key), records))
    attributes = list(map(attrgetter("attributes"), records))  # CVAT keeps it there.
    if not any(b'"track_id"' in bytes(text) for text in filter(None, attributes)):
        return None
    fields = (_Fields.decode(text) if bytes(text)[:1] == b"{" else {} for text in attributes)
    return [each.get("track_id", msgspec.Raw()) for each in fields]


def as_sequences(images: Images, records: Sequence[Image]) -> tuple[Images, list[str]]:
    """The pictures by video and in order, if anything shows that, and what had to be assumed."""
    named = [_FRAME_IN_NAME.fullmatch(file) for file in images.files.tolist()]
    videos, frames, notes = _given(records, VIDEO_KEYS), _given(records, FRAME_KEYS), []
    if videos is None and not all(named):
        return images, ["The images have no `video_id`, so the track ids are not used."]
    if videos is None:
        videos = [found[1] or "frames" for found in named if found]
        notes.append(
            f"The images have no `video_id`, so those that are numbered alike, as "
            f"{images.files[0]} is, are taken for the frames of one video."
        )
    if frames is None or not all(isinstance(frame, int) for frame in frames):
        numbers = [int(found[2]) for found in named if found]
        frames = [*(numbers if all(named) else range(len(images)))]
    order = np.lexsort([np.array(frames, float), distinct(videos)[1]])
    return replace(images, sequences=np.array(videos, str))[order], notes


def _given(records: Sequence[Image], keys: Sequence[str]) -> list[int | str | None] | None:
    """The values of the first of these keys that every image has."""
    for key in keys:
        texts = list(map(attrgetter(key), records))
        if texts and all(texts) and None not in (values := identifiers(texts)):
            return values
    return None


def frame_rates(videos: msgspec.Raw) -> dict[str, float]:
    """By id, those that a file's list of `videos` states. That list follows no standard."""
    try:
        listed = msgspec.json.decode(videos, type=list[_Video], strict=False)
    except msgspec.ValidationError:
        return {}
    return {str(each.id): each.fps for each in listed if each.fps and 0 < each.fps < np.inf}


def with_usable_tracks(table: Annotations, assumed: list[str]) -> Annotations:
    """Without tracks, unless the ids follow bodies from frame to frame and tell them apart.

    Args:
        assumed: The notes of `as_sequences`, which matter only if the ids are such.
    """
    people, sequences = table.people[table.people.posed], table.images.sequences
    video = np.zeros(len(table), int) if sequences is None else distinct(sequences.tolist())[1]
    ids = np.arange(len(people)) if people.track_ids is None else people.track_ids
    rank = np.unique(ids, return_inverse=True)[1]
    pairs, counts = np.unique(people.image * len(people) + rank, return_counts=True)
    notes = table.notes
    if (counts > 1).any():
        name = table.images.files[pairs[counts.argmax()] // len(people)]
        note = f"Two {table.nouns} in {name} share a track id, so no track id is used."
        notes += () if assumed else (note,)
    elif len(np.unique(video[people.image] * len(people) + rank)) < len(people):
        notes += tuple(assumed)
        if sequences is not None:
            return replace(table, notes=notes)
    images, people = replace(table.images, sequences=None), replace(table.people, track_ids=None)
    return replace(table, images=images, people=people, notes=notes)
