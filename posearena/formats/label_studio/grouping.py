"""Which of an annotation's points are one body's. Label Studio itself has no skeletons."""

from dataclasses import dataclass, field
from math import isfinite
from typing import NamedTuple

from posearena.errors import InputError
from posearena.formats.exports import turned_box
from posearena.formats.label_studio.tasks import Result

_ADVICE = (
    "In Label Studio, drag each point under its body's box in the Regions panel, and export JSON "
    "rather than JSON-MIN"
)
_SLACK = 2  # Pixels, by which a point may miss the box that it is in.


class Region(NamedTuple):
    """`place` is a point's x and y, or a box's corners, in pixels."""

    label: str
    place: list[float]

    @property
    def is_point(self) -> bool:
        return len(self.place) == 2


@dataclass
class Body:
    """Its joints' x and y by name, in pixels."""

    box: Region | None = None
    joints: dict[str, list[float]] = field(default_factory=dict)

    def add(self, point: Region) -> None:
        if self.joints.setdefault(point.label, point.place) != point.place:
            raise InputError(f"one body has two points called {point.label!r}. {_ADVICE}")

    def surrounds(self, point: Region) -> bool:
        if self.box is None:
            return False
        (left, top, right, bottom), (x, y) = self.box.place, point.place
        return left - _SLACK <= x <= right + _SLACK and top - _SLACK <= y <= bottom + _SLACK


def regions_of(results: list[Result]) -> dict[object, Region]:
    """The points and boxes by id. A plain `KeyPoint` or `Rectangle` has its label apart."""
    labels = {each.id: each.value.labels for each in results if each.value.labels}
    regions: dict[object, Region] = {}
    for number, result in enumerate(results):
        value, is_box = result.value, result.type.startswith("rectangle")
        if not (is_box or result.type.startswith("keypoint")):
            continue
        names = value.keypointlabels or value.rectanglelabels or value.labels
        names = names or (labels.get(result.id, []) if result.id is not None else [])
        if not (names or is_box):
            raise InputError("a point has no label, so nothing says which joint it is")
        key = (number,) if result.id is None or result.id in regions else result.id
        regions[key] = Region(names[0] if names else "", _place(result, is_box))
    return regions


def _place(result: Result, is_box: bool) -> list[float]:
    value, width, height = result.value, result.original_width, result.original_height
    if not (width and height and 0 < width < 1e9 and 0 < height < 1e9):
        raise InputError("a region has no `original_width` and `original_height` for its percents")
    percents = [value.x, value.y, *([value.width, value.height] if is_box else [])]
    numbers = [each for each in percents if each is not None and isfinite(each)]
    if len(numbers) < len(percents):
        raise InputError("a region lacks its `x`, `y`, `width` or `height`")
    if max(map(abs, numbers)) > 200:
        raise InputError("a region is far outside its picture. Label Studio's are in percent")
    x, y, *sides = (n * size / 100 for n, size in zip(numbers, [width, height] * 2, strict=False))
    if not is_box:
        return [x, y]
    return turned_box([x, y, x + sides[0], y + sides[1]], (x, y), value.rotation or 0)


def bodies_of(results: list[Result], regions: dict[object, Region], one_joint: bool) -> list[Body]:
    """By parents and relations, and failing those by the boxes that the points lie in.

    Args:
        one_joint: Whether the project has just one label for points, so that each is a body.
    """
    bodies, loose = [], []
    for members in _linked(results, regions):
        boxes, points = ([m for m in members if m.is_point == kind] for kind in (False, True))
        if boxes[1:]:
            raise InputError(f"{points[0].label!r} is tied to two boxes. {_ADVICE}")
        if not (boxes or points[1:] or one_joint):
            loose += points
            continue
        bodies.append(body := Body(boxes[0] if boxes else None))
        for point in points:
            body.add(point)
    if one_joint and any(body.joints and not body.box for body in bodies):
        return [body for body in bodies if body.joints]  # Its boxes may be of those same bodies.
    if loose:
        _place_loose(loose, bodies)
    return bodies


def _linked(results: list[Result], regions: dict[object, Region]) -> list[list[Region]]:
    """The regions, in the groups that parents and relations make."""
    groups = {key: [key] for key in regions}
    for result in results:
        ends = (result.from_id, result.to_id) if result.from_id else (result.id, result.parent)
        # A relation between two boxes is between two bodies.
        if all(end in regions for end in ends) and any(regions[end].is_point for end in ends):
            smaller, larger = sorted((groups[end] for end in ends), key=len)
            if smaller is not larger:
                larger += smaller
                groups.update(dict.fromkeys(smaller, larger))
    members: dict[int, list[Region]] = {}
    for key, region in regions.items():
        members.setdefault(id(groups[key]), []).append(region)
    return list(members.values())


def _place_loose(points: list[Region], bodies: list[Body]) -> None:
    posed = [body for body in bodies if body.joints]
    labels = [point.label for point in points] + [name for b in posed for name in b.joints]
    around = [[body for body in bodies if body.surrounds(point)] for point in points]
    touched = list({id(b): b for each in [posed, *around] for b in each}.values())
    if len(set(labels)) == len(labels) and not touched[1:]:
        if not touched:
            bodies.append(Body())
        around = [touched or bodies[-1:]] * len(points)
    elif len(set(labels)) == len(labels) and not posed:
        # Boxes within a body's own, such as one of its head, are not other bodies.
        whole = [body for body in touched if all(map(body.surrounds, points))]
        around = [whole] * len(points) if len(whole) == 1 else around
    for point, candidates in zip(points, around, strict=True):
        if len(candidates) != 1:
            raise InputError(
                f"it has several bodies, and nothing says which one a {point.label!r} is of. "
                + _ADVICE
            )
        candidates[0].add(point)
