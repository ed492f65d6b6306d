"""The bodies among a CVAT export's shapes: its skeletons or, if it has none, its loose points."""

from array import array
from collections import defaultdict
from math import nan

import numpy as np

from posearena.errors import InputError
from posearena.formats.cvat.meta import SkeletonLabel
from posearena.formats.cvat.shapes import Export, Shape
from posearena.formats.exports import completed, numbered_joints
from posearena.formats.kinds import chosen_kinds
from posearena.formats.records import NO_BOX, Records
from posearena.structures import Category, Skeleton
from posearena.wording import counted

_UNNAMED = "animal"
_ADVICE = "Label skeletons in CVAT, or group each body's points"


def read_bodies(
    export: Export, wanted: str | None, notes: list[str]
) -> tuple[Records, Skeleton, list[Category], list[Category]]:
    """With the categories that are kept, and the others. `image` is a row of `export.frames`."""
    if export.skeletons or not export.loose:
        shapes, labels = export.skeletons, _skeleton_labels(export)
        if export.loose:
            notes.append(
                counted(
                    len(export.loose), "point shape", "is|are of no skeleton, and is|are left out."
                )
            )
    else:
        shapes, labels = _from_points(export, notes)
    kinds = {name: Category(number, name) for number, name in enumerate(labels, 1)}
    used = {shape.label for shape in shapes}
    names = [name for name in labels if name in used or not used]
    places = chosen_kinds(names, [tuple(labels[name].joints) for name in names], wanted)
    chosen = {names[place]: index for index, place in enumerate(places)}
    first = names[places[0]]
    joints, limbs = labels[first]
    skeleton = Skeleton.from_names(joints, limbs)
    skeleton = completed(skeleton, export.meta.supplement, first, notes)

    shapes = [shape for shape in shapes if shape.label in chosen]
    points = np.full((len(shapes), len(skeleton), 3), np.nan)
    for row, shape in zip(points, shapes, strict=True):
        row.flat[: len(shape.points)] = shape.points
    if count := sum(shape.interpolated for shape in shapes):
        notes.append(f"CVAT interpolated {count:,} of the {len(shapes):,} poses between keyframes.")
    records = Records.of(
        [shape.frame for shape in shapes],
        points[..., :2],
        visible=points[..., 2] == 1,
        boxes=_boxes(shapes, export),
        track_ids=np.array([shape.track for shape in shapes], float),
        category=np.array([chosen[shape.label] for shape in shapes], np.int64),
    )
    return records, skeleton, [kinds.pop(name) for name in chosen], list(kinds.values())


def _skeleton_labels(export: Export) -> dict[str, SkeletonLabel]:
    labels = {name: SkeletonLabel(list(joints), []) for name, joints in export.joints.items()}
    if not (labels := labels | export.meta.skeletons):
        held = ", ".join(f"{count:,} `{tag}`" for tag, count in export.others.most_common())
        raise InputError(
            "it is a CVAT export with no skeletons and no points, so it holds no poses"
            + f". Its shapes are {held}" * bool(held)
        )
    return labels


def _boxes(shapes: list[Shape], export: Export) -> np.ndarray:
    """(N, 4) the box of each body that is grouped with just one, and with no other body."""
    members = defaultdict[tuple[int, str | None], int](int)
    for shape in shapes:
        members[shape.frame, shape.group] += 1
    boxes = {key: own[0] for key, own in export.boxes.items() if len(own) == members[key] == 1}
    found = [boxes.get((shape.frame, shape.group), NO_BOX) for shape in shapes]
    return np.array(found, float).reshape(-1, 4)


def _from_points(export: Export, notes: list[str]) -> tuple[list[Shape], dict[str, SkeletonLabel]]:
    """Each shape is a whole body, with its joints in the order of the clicks, or one joint."""
    shapes = export.loose
    used = dict.fromkeys(shape.label for shape in shapes)
    names = [name for name in dict.fromkeys([*export.meta.point_labels, *used]) if name in used]
    if len(names) > 1 and all(len(shape.points) == 3 for shape in shapes):
        category = export.meta.supplement.category or _UNNAMED
        return _joined(export, names, category), {category: SkeletonLabel(names, [])}
    counts: dict[str, int] = {}
    for shape in shapes:
        if (count := len(shape.points) // 3) != counts.setdefault(shape.label, count):
            raise InputError(
                f"{_place(export, shape)} has a {shape.label!r} of {count} points, and an earlier "
                f"one has {counts[shape.label]}, so nothing says which joint each is. {_ADVICE}"
            )
    joints = {count: numbered_joints(count, notes) for count in dict.fromkeys(counts.values())}
    return shapes, {name: SkeletonLabel(joints[counts[name]], []) for name in names}


def _joined(export: Export, joints: list[str], category: str) -> list[Shape]:
    """A body for each group of points, and one for a frame's ungrouped points."""
    bodies: dict[tuple[int, str | None], Shape] = {}
    places = {joint: 3 * n for n, joint in enumerate(joints)}
    for shape in export.loose:
        if (key := (shape.frame, shape.group)) not in bodies:
            empty = array("d", [nan]) * (3 * len(joints))
            bodies[key] = shape._replace(label=category, points=empty, track=nan)
        points, start = bodies[key].points, places[shape.label]
        if not np.isnan(points[start]):
            raise InputError(
                f"{_place(export, shape)} has two points called {shape.label!r}, and nothing says "
                f"which body each is of. {_ADVICE}"
            )
        points[start : start + 3] = shape.points
    for frame, group in bodies:
        if group and (frame, None) in bodies:
            place = _place(export, bodies[frame, None])
            raise InputError(f"{place} has some points in groups, and some in none. {_ADVICE}")
    return list(bodies.values())


def _place(export: Export, shape: Shape) -> str:
    frame = export.frames[shape.frame]
    return f"image {frame.name!r}" if frame.name else f"frame {frame.number}"
