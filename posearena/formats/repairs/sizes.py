"""Bodies' boxes and areas, where a file leaves them out or gives ones that cannot be meant.

OKS divides by the area, so a wrong one decides the score. A file's habits are judged on
many bodies together: a few odd ones, as COCO itself has, change nothing.
"""

from dataclasses import replace

import numpy as np

from posearena.formats.repairs.box_conventions import SEVERAL, as_corners, median
from posearena.structures import People
from posearena.structures.boxes import box_areas, long_and_short
from posearena.wording import counted

AREA_PER_BOX = 0.53  # The share of a person's box that CrowdPose takes for the body.
LEAST_WIDTH = 0.2  # Of a box's length. A straight worm is no easier to label than a curled one.
POINT_SHARE = 0.1  # Of a picture's diagonal: the largest size of a body that is one point.
POINT_SIZE = 40.0  # Pixels, where a picture's size is not listed.

_MOST_JUDGED = 250  # Bodies, spread over the file.
# Areas, in squares of a box's diagonal. COCO's masks have a median of 0.2, and a worm's about 0.04.
_MEDIAN_AREAS, _LEAST_AREA = (0.015, 0.75), 0.001
_MOST_SPREAD = 6  # Of the boxes' areas, between the deciles, that one area for all can stand for.


def with_sizes(people: People, pictures: np.ndarray, notes: list[str], noun: str) -> People:
    """The people with usable boxes and areas. What had to be changed is added to `notes`.

    Args:
        people: `boxes` has the file's four numbers, or zeros. `areas` has NaN where it gives none.
        pictures: (N, 2) the width and height of each one's picture, or 0.
        noun: What the notes call one.
    """
    posed = people.posed
    judged = np.flatnonzero(posed)[:: np.count_nonzero(posed) // _MOST_JUDGED + 1]
    boxes, reread = as_corners(people, pictures, judged, notes)
    length, width = long_and_short(boxes)
    absent = posed & ((width < 0) | (length <= 0))
    boxes[absent] = people[absent].spans
    shares = _shares_of_boxes(people.areas[judged], boxes[judged])
    usable = _usable_areas(people, boxes, posed, judged)
    usable &= ~(reread & (people.areas > 1.05 * box_areas(boxes)))  # Of the box as misread.

    follow_boxes = len(shares) > 0 and np.mean(abs(shares - median(shares)) < 0.01) > 0.9
    length, width = long_and_short(boxes)
    flat = posed & (width < LEAST_WIDTH * length)
    # A box that was drawn around a thin body is as meant. One around its joints is not.
    drawn = (abs(boxes[flat] - people[flat].spans) > 1).any(axis=1)
    flat[flat] = ~drawn | (width[flat] < LEAST_WIDTH / 4 * length[flat])
    boxes[flat] = _grown(boxes[flat], LEAST_WIDTH * length[flat])
    usable &= ~(flat & follow_boxes)
    areas = np.where(usable, people.areas, AREA_PER_BOX * box_areas(boxes).clip(0))

    points = posed & (length <= 1)
    if (unsized := points & ~usable).any():
        areas[unsized] = _area_of_a_point(people, pictures, areas[posed & ~points], notes)
    boxes[points] = _grown(boxes[points], np.sqrt(areas[points] / AREA_PER_BOX))
    for count, text in (
        (absent & ~points, "has|have no usable `bbox`; it is the extent of the joints"),
        (flat, f"has|have a flat `bbox`; it is widened to {LEAST_WIDTH} of the body's length"),
        (~usable & ~points, f"has|have no usable `area`; it is {AREA_PER_BOX} of its|their box"),
    ):
        notes += [counted(count.sum(), noun, f"{text}.")] if count.any() else []
    return replace(people, boxes=boxes, areas=areas)


def _shares_of_boxes(areas: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    known = (areas > 0) & (box_areas(boxes) > 1)
    return areas[known] / box_areas(boxes[known])


def _usable_areas(
    people: People, boxes: np.ndarray, posed: np.ndarray, judged: np.ndarray
) -> np.ndarray:
    """(N,) which of the file's areas can be those of its bodies."""
    areas, squares = people.areas, np.square(boxes[:, 2:] - boxes[:, :2]) @ [1, 1]
    usable = np.isfinite(areas) & (~posed | (areas > np.fmax(1, _LEAST_AREA * squares)))
    if people.joints.shape[1] == 1:  # A tool's box around a point says nothing of the body.
        return usable
    judged = judged[usable[judged] & (squares[judged] > 1)]
    if len(judged):
        least, most = _MEDIAN_AREAS
        plausible = least <= median(areas[judged] / squares[judged]) <= most
        if len(judged) >= SEVERAL and np.ptp(areas[judged]) == 0:
            small, large = np.percentile(squares[judged], [10, 90])
            plausible &= large < _MOST_SPREAD * small
        usable &= ~posed | plausible
    return usable


def _area_of_a_point(
    people: People, pictures: np.ndarray, others: np.ndarray, notes: list[str]
) -> float:
    """The area for a body that has one labelled point and no box, given the `others`' areas."""
    if len(others):
        notes.append("Those with one labelled joint and no box get the others' median area.")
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
    places = np.column_stack([people.spans[:, :2], apart * people.image])
    nearest = KDTree(places).query(places, k=2)[0][:, 1]
    return float(np.median(nearest))


def _grown(boxes: np.ndarray, least: np.ndarray) -> np.ndarray:
    """(N, 4) boxes about the same centres, with no side shorter than (N,) `least`."""
    lacking = (least[:, None] - (boxes[:, 2:] - boxes[:, :2])).clip(0) / 2
    return boxes + np.hstack([-lacking, lacking])
