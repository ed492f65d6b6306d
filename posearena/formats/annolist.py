"""MPII's nesting of frames, people and points, which PoseTrack 2017 took over.

It comes from MATLAB, so every number and every single struct is a list of one.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.formats.records import NO_BOX, Records, as_dicts
from posearena.structures import People, Poses, Skeleton

Number = tuple[float, ...]
Flag = tuple[float | bool | str, ...] | str


class Point(msgspec.Struct, gc=False):
    x: Number = ()
    y: Number = ()
    id: Number = ()
    score: Number = ()
    is_visible: Flag = ()


class Points(msgspec.Struct, gc=False):
    point: tuple[Point, ...] = ()


class Person(msgspec.Struct, gc=False):
    annopoints: tuple[Points, ...] = ()
    x1: Number = ()
    y1: Number = ()
    x2: Number = ()
    y2: Number = ()
    score: Number = ()
    track_id: Number = ()
    scale: Number = ()
    objpos: tuple[Point, ...] = ()


class Picture(msgspec.Struct, gc=False):
    name: str | tuple[()] = ""  # MATLAB has one empty value for text and numbers.


class Frame(msgspec.Struct, gc=False):
    annorect: tuple[Person, ...] = ()
    image: tuple[Picture, ...] | Picture | str = ()  # The kits never read it, so tools vary.
    is_labeled: tuple[float | bool, ...] = ()
    ignore_regions: tuple[Points, ...] = ()

    @property
    def file(self) -> str:
        picture = self.image[0] if self.image and isinstance(self.image, tuple) else self.image
        name = picture.name if isinstance(picture, Picture) else picture
        return name if isinstance(name, str) else ""


def read_records(frames: Sequence[Frame], numbering: Skeleton, source: Path | str) -> Records:
    """Everyone in `frames`, in the file's own pixels. A point's id is its index in `numbering`."""
    people = [
        (row, position, person)
        for row, frame in enumerate(frames)
        for position, person in enumerate(frame.annorect)
    ]
    points = np.full((len(people), len(numbering), 4), np.nan)
    for slots, (row, position, person) in zip(points, people, strict=True):
        # In reverse, because the kits use the first of two points with one id.
        for point in reversed(person.annopoints[0].point if person.annopoints else ()):
            if fault := _fault(point, len(numbering)):
                raise InputError(f"{source}: entry {row + 1}, person {position + 1}: {fault}")
            hidden = point.is_visible and point.is_visible[0] in (0, "0")
            slots[int(point.id[0])] = point.x[0], point.y[0], _first(point.score), not hidden
    heads = [(*p.x1, *p.y1, *p.x2, *p.y2) for _, _, p in people]
    return Records.of(
        [row for row, _, _ in people],
        points[..., :2],
        joint_scores=points[..., 2],
        visible=points[..., 3] == 1,
        scores=np.array([_first(person.score) for _, _, person in people]),
        head_boxes=np.array([box if len(box) == 4 else NO_BOX for box in heads]).reshape(-1, 4),
        track_ids=np.array([_first(person.track_id) for _, _, person in people], float),
        bare=np.array([not person.annopoints for _, _, person in people], bool),
    )


def _first(number: Number) -> float:
    return number[0] if number else math.nan


def _fault(point: Point, num_joints: int) -> str:
    if not (point.id and point.id[0] % 1 == 0 and 0 <= point.id[0] < num_joints):
        return f"a point's id is {_first(point.id):g}, but ids run from 0 to {num_joints - 1}"
    if not math.isfinite(_first(point.x) + _first(point.y) + sum(point.score)):
        return f"point {point.id[0]:g} has a missing or NaN value; leave absent joints out"
    return ""


def _person(joints: np.ndarray, present: np.ndarray, **values: np.ndarray) -> dict[str, Any]:
    """One person's (K, 2) joints, each with its entry of every (K,) array in `values`."""
    columns = {"id": np.arange(len(joints)), "x": joints[:, 0], "y": joints[:, 1], **values}
    points = as_dicts(**{name: column[present, None] for name, column in columns.items()})
    return {"annopoints": [{"point": points}]}


def true_people(people: People, origin: int) -> list[dict[str, Any]]:
    """An `annorect` list of labels, for a file whose first pixel is numbered `origin`."""
    assert people.head_boxes is not None
    return [
        _person(joints + origin, visibility > 0, is_visible=(visibility == 2) * 1)
        | dict(zip(("x1", "y1", "x2", "y2"), (head[:, None] + origin).tolist(), strict=True))
        for joints, visibility, head in zip(
            people.joints, people.visibility, people.head_boxes, strict=True
        )
    ]


def found_people(poses: Poses, origin: int) -> list[dict[str, Any]]:
    """An `annorect` list of results, for a file whose first pixel is numbered `origin`."""
    return [
        _person(joints + origin, present, score=scores) | {"score": [score]}
        for joints, present, scores, score in zip(
            poses.joints, poses.present, poses.joint_scores, poses.scores.tolist(), strict=True
        )
    ]
