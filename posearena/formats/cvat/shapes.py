"""One pass over a CVAT export, for images or for video, which gathers its frames and shapes."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from math import isfinite, nan
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from posearena.errors import InputError
from posearena.formats.cvat.meta import Meta, Task, read_meta, whole
from posearena.formats.exports import turned_box
from posearena.formats.xmlfiles import read_pieces


class Frame(NamedTuple):
    """A picture, or a frame of a video. A track's have a `number` and no `name`."""

    task: Task
    number: int
    name: str
    size: tuple[int, int]


class Shape(NamedTuple):
    """A skeleton, or loose points.

    Attributes:
        frame: Row in `Export.frames`.
        points: For each one, its x and y in pixels and whether it is visible.
        group: What it shares with the shapes that it is grouped with, if any.
        track: Its id, or NaN.
    """

    frame: int
    label: str
    points: array
    group: str | None
    track: float
    interpolated: bool


@dataclass
class Export:
    """`boxes` has the corners of each grouped box, by its frame and group."""

    meta: Meta = field(default_factory=Meta)
    frames: list[Frame] = field(default_factory=list)
    skeletons: list[Shape] = field(default_factory=list)
    loose: list[Shape] = field(default_factory=list)
    boxes: dict[tuple[int, str | None], list[list[float]]] = field(default_factory=dict)
    others: Counter[str] = field(default_factory=Counter)
    joints: dict[str, dict[str, int]] = field(default_factory=dict)


def read_export(path: Path) -> Export:
    export, rows = Export(), dict[tuple[str | None, int], int]()
    for parent, element in read_pieces(path, opened=["track"]):
        if element.tag == "meta":
            export.meta = read_meta(element)
            export.joints = {
                label: {joint: place for place, joint in enumerate(each.joints)}
                for label, each in export.meta.skeletons.items()
            }
            continue
        is_tracked = parent.tag == "track"
        if not (element.tag == "image" or (is_tracked and element.tag != "attribute")):
            continue
        task = _task_of(parent if is_tracked else element, export.meta)
        try:
            if is_tracked:
                key = parent.get("task_id"), whole(element.get("frame"), "`frame`")
                if rows.setdefault(key, len(export.frames)) == len(export.frames):
                    export.frames.append(Frame(task, key[1], "", task.size))
                _add(export, rows[key], element, parent, whole(parent.get("id"), "`id`"))
            else:
                export.frames.append(_picture(element, task))
                for shape in element:
                    _add(export, len(export.frames) - 1, shape, shape, nan)
        except InputError as error:
            track = f"track {parent.get('id')}, frame {element.get('frame')}"
            place = track if is_tracked else f"image {element.get('name')!r}"
            raise InputError(f"{place}: {error}") from None
    return export


def _task_of(element: Element, meta: Meta) -> Task:
    if task := meta.tasks.get(element.get("task_id")) or meta.tasks.get(None):
        return task
    raise InputError(f"{element.tag} {element.get('id')} is of a task that `meta` does not list")


def _picture(image: Element, task: Task) -> Frame:
    if not (name := image.get("name")):
        raise InputError("it has no `name`")
    width, height, number = (whole(image.get(k, "0"), f"`{k}`") for k in ("width", "height", "id"))
    return Frame(task, number, name.replace("\\", "/"), (width, height))


def _add(export: Export, frame: int, shape: Element, owner: Element, track: float) -> None:
    """`owner` has the label and the group: the track, or the shape itself."""
    if _is(shape, "outside"):
        return
    label, group = owner.get("label", ""), owner.get("group_id")
    group = None if group == "0" else group
    interpolated = shape.get("keyframe") == "0" and not any(_is(p, "keyframe") for p in shape)
    if shape.tag == "skeleton":
        points = _joints(shape, label, export)
        if any(map(isfinite, points)):
            export.skeletons.append(Shape(frame, label, points, group, track, interpolated))
    elif shape.tag == "points":
        export.loose.append(Shape(frame, label, _points(shape), group, track, interpolated))
    elif shape.tag == "box" and group:
        left, top, right, bottom = (_number(shape.get(k, "")) for k in ("xtl", "ytl", "xbr", "ybr"))
        middle, degrees = ((left + right) / 2, (top + bottom) / 2), shape.get("rotation", "0")
        corners = turned_box([left, top, right, bottom], middle, _number(degrees))
        export.boxes.setdefault((frame, group), []).append(corners)
    else:
        export.others[shape.tag] += 1


def _joints(skeleton: Element, label: str, export: Export) -> array:
    """In the order of `meta` or, for a label that it lacks, of their first mention."""
    places, found = export.joints.setdefault(label, {}), dict[int, array]()
    for point in skeleton.findall("points"):
        if (name := point.get("label", "")) not in places and label in export.meta.skeletons:
            raise InputError(f"{name!r} is not one of the joints that `meta` gives {label!r}")
        place = places.setdefault(name, len(places))
        if _is(point, "outside"):
            continue
        if place in found or len(numbers := _points(point)) != 3:
            raise InputError(f"a {label!r} has more than one {name!r}")
        found[place] = numbers
    points = array("d", [nan]) * (3 * len(places))
    for place, numbers in found.items():
        points[3 * place : 3 * place + 3] = numbers
    return points


def _points(shape: Element) -> array:
    numbers, visible = array("d"), not _is(shape, "occluded")
    for pair in shape.get("points", "").split(";"):
        x, _, y = pair.partition(",")
        numbers.extend((_number(x), _number(y), visible))
    return numbers


def _number(text: str) -> float:
    try:
        if abs(number := float(text)) < 1e9:
            return number
    except ValueError:
        pass
    raise InputError(f"{text[:30]!r} is not a usable number")


def _is(element: Element, flag: str) -> bool:
    return element.get(flag, "").lower() in ("1", "true")
