"""The `meta` of a CVAT export: its skeletons, and its tasks."""

import html
import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from posearena.errors import InputError
from posearena.formats.supplement import KEY, Supplement


class SkeletonLabel(NamedTuple):
    """The joints and limbs of one label, spelled as CVAT has them."""

    joints: list[str]
    limbs: list[tuple[str, str]]


@dataclass(frozen=True)
class Task:
    """A task, or the one job that was exported.

    Attributes:
        source: The name of its video, which a job does not say.
        size: The video's width and height.
        frames: The numbers of its frames or pictures.
        offset: What a project adds to those, so that they run on through a subset's tasks.
    """

    id: str = ""
    name: str = ""
    subset: str = "default"
    is_video: bool = False
    source: str = ""
    size: tuple[int, int] = (0, 0)
    frames: range = range(0)
    offset: int = 0


@dataclass(frozen=True)
class Meta:
    """`tasks` are by id. Outside a project there is one, which shapes do not name."""

    skeletons: dict[str, SkeletonLabel] = field(default_factory=dict)
    point_labels: list[str] = field(default_factory=list)
    tasks: dict[str | None, Task] = field(default_factory=lambda: {None: Task()})
    supplement: Supplement = field(default_factory=Supplement)


def whole(text: str | None, what: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", (text := text or "").strip()):
        raise InputError(f"{what} must be a whole number, not {text[:30]!r}")
    return int(text)


def read_meta(meta: Element) -> Meta:
    labels = meta.findall("*/labels/label")
    children: dict[str, list[str]] = {}
    for label in labels:
        children.setdefault(label.findtext("parent", ""), []).append(label.findtext("name", ""))
    skeletons = {}
    for label in labels:
        name = label.findtext("name", "")
        if name and not label.findtext("parent") and (joints := children.get(name)):
            skeletons[name] = SkeletonLabel(joints, _limbs(label.findtext("svg", ""), joints))
    try:
        supplement = Supplement.parse(json.loads(meta.findtext(KEY) or "null"))
    except (json.JSONDecodeError, RecursionError):
        raise InputError(f"`{KEY}` does not hold JSON") from None
    return Meta(skeletons, children.get("", []), _tasks(meta), supplement)


def _limbs(svg: str, joints: list[str]) -> list[tuple[str, str]]:
    """The drawing is a fragment of HTML, whose lines join numbered circles."""
    shapes = [
        {key: html.unescape(value) for key, value in re.findall(r'\sdata-([\w-]+)="([^"]*)"', tag)}
        for tag in svg.split("<")
    ]
    names = {
        shape["node-id"]: shape["label-name"]
        for shape in shapes
        if "node-id" in shape and shape.get("label-name") in joints
    }
    ends = ((shape.get("node-from", ""), shape.get("node-to", "")) for shape in shapes)
    return [(names[a], names[b]) for a, b in ends if a != b and a in names and b in names]


def _tasks(meta: Element) -> dict[str | None, Task]:
    if meta.find("project") is None:
        own = [*meta.findall("task"), *meta.findall("job")]
        return {None: _task(own[0], meta) if own else Task()}
    tasks: dict[str | None, Task] = {}
    offsets = Counter[str]()
    for element in meta.findall("project/tasks/task"):
        task = _task(element, element)
        tasks[task.id] = replace(task, offset=offsets[task.subset])
        offsets[task.subset] += task.frames.stop
    return tasks or {None: Task()}


def _task(task: Element, outer: Element) -> Task:
    """CVAT puts `source` and `original_size` within the task, or beside it in `outer`."""

    def number(parent: Element, path: str) -> int:
        return whole(parent.findtext(path) or "0", f"`{path.lstrip('./')}`")

    stepped = re.search("step *= *([1-9][0-9]{0,8})", task.findtext("frame_filter", ""))
    start, step = number(task, "start_frame"), int(stepped[1]) if stepped else 1
    return Task(
        task.findtext("id", ""),
        task.findtext("name", ""),
        task.findtext("subset") or "default",
        task.findtext("mode") == "interpolation",
        outer.findtext(".//source", ""),
        (number(outer, ".//original_size/width"), number(outer, ".//original_size/height")),
        range(start, start + step * number(task, "size"), step),
    )
