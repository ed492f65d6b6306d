"""Bodies' boxes and areas, where a file leaves them out or gives ones that cannot be meant.

OKS divides by the area, so a wrong one decides the score. How a file writes its boxes is judged on
all of them together: a few odd ones, as COCO itself has, change nothing.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from posearena.structures import People
from posearena.structures.boxes import box_areas, extents

AREA_PER_BOX = 0.53  # The share of a person's box that CrowdPose takes for the body.
LEAST_WIDTH = 0.2  # Of a box's length. A straight worm is no easier to label than a curled one.
POINT_SHARE = 0.1  # Of a picture's diagonal: the largest size of a body that is one point.
POINT_SIZE = 40.0  # Pixels, where a picture's size is not listed.

_MOST_JUDGED = 1000  # Bodies, spread over the file.
# Areas in squares of the joints' span. COCO's masks have a median of 0.33, and a worm's about 0.05.
_LEAST_MEDIAN_AREA, _LEAST_AREA = 0.02, 0.002
_MOST_MEDIAN_AREA = 8  # In boxes.
_READINGS: dict[str, Callable[[np.ndarray, np.ndarray], list[np.ndarray]]] = {
    "x, y, width, height": lambda first, second: [first, first + second],
    "corners, x1, y1, x2, y2": lambda first, second: [first, second],
    "a centre, a width and a height": lambda first, second: [
        first - second / 2,
        first + second / 2,
    ],
}
_USUAL = next(iter(_READINGS))


def with_sizes(people: People, pictures: np.ndarray, notes: list[str]) -> People:
    """The people with usable boxes and areas. What had to be changed is added to `notes`.

    Args:
        people: `boxes` has the file's four numbers, or zeros. `areas` has NaN where it gives none.
        pictures: (N, 2) the width and height of each one's picture, or 0.
    """
    posed = people.posed
    spans = extents(people.labelled_joints)
    judged = np.flatnonzero(posed)[:: np.count_nonzero(posed) // _MOST_JUDGED + 1]
    boxes, reread = _boxes(people, pictures, judged, notes)
    sides = boxes[:, 2:] - boxes[:, :2]
    absent = posed & ((sides < 0).any(axis=1) | (sides <= 0).all(axis=1))
    boxes[absent] = spans[absent]
    shares = _shares_of_boxes(people.areas[judged], boxes[judged])
    usable = _usable_areas(people.areas, boxes, spans, posed, judged)
    if reread and len(shares) and np.median(shares) > 1.1:  # They are of the boxes as misread.
        usable[:] = False

    follow_boxes = len(shares) > 0 and np.ptp(np.percentile(shares, [5, 95])) < 0.02
    sides = boxes[:, 2:] - boxes[:, :2]
    length, width = np.maximum(*sides.T), np.minimum(*sides.T)
    flat = posed & (width < LEAST_WIDTH * length)
    # A box that was drawn around a thin body is as meant. One around its joints is not.
    drawn = (abs(boxes[flat] - spans[flat]) > 1).any(axis=1)
    flat[flat] = ~drawn | (width[flat] < LEAST_WIDTH / 4 * length[flat])
    boxes[flat] = _grown(boxes[flat], LEAST_WIDTH * length[flat])
    usable &= ~(flat & follow_boxes)
    areas = np.where(usable, people.areas, AREA_PER_BOX * box_areas(boxes).clip(0))

    points = posed & (length <= 1)
    if (unsized := points & ~usable).any():
        areas[unsized] = _area_of_a_point(people, pictures, areas[posed & ~points], notes)
    boxes[points] = _grown(boxes[points], np.sqrt(areas[points] / AREA_PER_BOX))
    for count, text in (
        (absent & ~points, "have no usable `bbox`; it is the extent of their joints"),
        (flat, f"have a flat `bbox`; it is widened to {LEAST_WIDTH} of the body's length"),
        (~usable & ~points, f"have no usable `area`; it is {AREA_PER_BOX} of their box"),
    ):
        notes += [f"{count.sum():,} people {text}."] if count.any() else []
    return replace(people, boxes=boxes, areas=areas)


def _boxes(
    people: People, pictures: np.ndarray, judged: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, bool]:
    """(N, 4) corners, or zeros for no box; and whether they are not as COCO would read them."""
    numbers = people.boxes
    judged = judged[(numbers[judged, 2:] > 0).any(axis=1)]
    joints = people[judged].labelled_joints
    if not len(judged):
        return _read(numbers, _USUAL), False
    fractions = numbers[judged].max() <= 1.5 and np.nanmax(joints) > 2
    if fractions:
        numbers = numbers * np.tile(pictures, 2)
    fits = {name: _fit(_read(numbers[judged], name), joints) for name in _READINGS}
    held, offset = fits[_USUAL]
    better = [
        name
        for name, (its_held, its_offset) in fits.items()
        if its_held >= max(0.9, held - 0.02) and its_offset < offset / 2 and offset > 0.02
    ]
    reading = min(better, key=lambda name: fits[name][1], default=_USUAL)
    boxes = _read(numbers, reading)
    if fits[reading][0] < 0.5 or _are_whole_pictures(boxes[judged], joints, pictures[judged]):
        return np.where(people.posed[:, None], 0, boxes), True
    if fractions:
        notes.append("`bbox` is in fractions of the picture, and is scaled to pixels.")
    if reading != _USUAL:
        notes.append(f"`bbox` fits the joints only as {reading}, and is read so.")
    return boxes, reading != _USUAL


def _read(numbers: np.ndarray, reading: str) -> np.ndarray:
    return np.hstack(_READINGS[reading](numbers[:, :2], numbers[:, 2:]))


def _fit(boxes: np.ndarray, joints: np.ndarray) -> tuple[float, float]:
    """The share of the joints that are in their box, and their median offset from its middle."""
    spans, sides = extents(joints), boxes[:, 2:] - boxes[:, :2]
    if (sides < 0).any(axis=1).mean() > 0.01:
        return 0, np.inf
    slack = 1 + 0.05 * sides[:, None]
    inside = (boxes[:, None, :2] - slack <= joints) & (joints <= boxes[:, None, 2:] + slack)
    shifts = (boxes - spans).reshape(-1, 2, 2).mean(axis=1)
    offset = np.median(np.hypot(*shifts.T) / _diagonals(spans).clip(1))
    return inside.all(axis=2).sum() / np.isfinite(joints[..., 0]).sum(), float(offset)


def _are_whole_pictures(boxes: np.ndarray, joints: np.ndarray, pictures: np.ndarray) -> bool:
    """Whether each is its picture, although the bodies are far smaller."""
    whole = (abs(boxes - np.hstack([0 * pictures, pictures])) <= 1).all(axis=1)
    shares = _diagonals(extents(joints)) / _diagonals(boxes).clip(1)
    return bool(whole.mean() > 0.9 and np.median(shares) < 0.5)


def _shares_of_boxes(areas: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    known = (areas > 0) & (box_areas(boxes) > 1)
    return areas[known] / box_areas(boxes[known])


def _usable_areas(
    areas: np.ndarray, boxes: np.ndarray, spans: np.ndarray, posed: np.ndarray, judged: np.ndarray
) -> np.ndarray:
    """(N,) which of the file's areas can be those of its bodies."""
    squares = np.square(_diagonals(spans))
    usable = np.isfinite(areas) & (~posed | (areas > np.fmax(1, _LEAST_AREA * squares)))
    judged = judged[usable[judged] & (squares[judged] > 1)]
    if len(judged) and (
        np.median(areas[judged] / squares[judged]) < _LEAST_MEDIAN_AREA
        or np.median(areas[judged] / np.square(_diagonals(boxes[judged])) * 2) > _MOST_MEDIAN_AREA
    ):
        usable &= ~posed
    return usable


def _area_of_a_point(
    people: People, pictures: np.ndarray, others: np.ndarray, notes: list[str]
) -> float:
    """The area for a body that has one labelled point and no box, given the `others`' areas."""
    if len(others):
        notes.append("People with one labelled joint and no box get the others' median area.")
        return float(np.median(others))
    listed = pictures[pictures.all(axis=1)]
    size = POINT_SHARE * np.median(np.hypot(*listed.T)) if len(listed) else POINT_SIZE
    basis = f"{POINT_SHARE} of the pictures' diagonal" if len(listed) else "a guess"
    if (spacing := _spacing(people[people.posed])) < size:
        size, basis = max(spacing, 1), "the usual distance to the nearest neighbour"
    notes.append(
        f"Each body is one point, so its size for OKS is taken to be {size:.0f} px: {basis}. "
        "Give each an `area` to set it."
    )
    return float(size**2)


def _spacing(people: People) -> float:
    """The median distance in pixels from a body to the nearest other one of its picture."""
    from scipy.spatial import KDTree  # Slow to import, and seldom needed.

    apart = 1e9  # Pixels between pictures, along a third axis.
    places = np.column_stack([extents(people.labelled_joints)[:, :2], apart * people.image])
    nearest = KDTree(places).query(places, k=2)[0][:, 1]
    return float(np.median(nearest))


def _grown(boxes: np.ndarray, least: np.ndarray) -> np.ndarray:
    """(N, 4) boxes about the same centres, with no side shorter than (N,) `least`."""
    lacking = (least[:, None] - (boxes[:, 2:] - boxes[:, :2])).clip(0) / 2
    return boxes + np.hstack([-lacking, lacking])


def _diagonals(boxes: np.ndarray) -> np.ndarray:
    return np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T)
