"""Bodies' boxes and areas, where a file leaves them out or gives ones that cannot be meant.

OKS divides by the area, so a wrong one decides the score. How a file writes its boxes is judged on
all of them together: a few odd ones, as COCO itself has, change nothing.
"""

from dataclasses import replace

import numpy as np

from posearena.structures import People
from posearena.structures.boxes import box_areas, extents

AREA_PER_BOX = 0.53  # The share of a person's box that CrowdPose takes for the body.
LEAST_WIDTH = 0.2  # Of a box's length. A straight worm is no easier to label than a curled one.
POINT_SHARE = 0.1  # Of a picture's diagonal: the largest size of a body that is one point.
POINT_SIZE = 40.0  # Pixels, where a picture's size is not listed.

_MOST_JUDGED = 250  # Bodies, spread over the file.
# Areas, in squares of a box's diagonal. COCO's masks have a median of 0.2, and a worm's about 0.04.
_MEDIAN_AREAS, _LEAST_AREA = (0.015, 0.75), 0.001
_SEVERAL, _COMMON = 4, 0.1  # The bodies, and their share, from which a slip is no coincidence.
_MOST_SPREAD = 6  # Of the boxes' areas, between the deciles, that one area for all can stand for.
_USUAL, _CORNERS = "x, y, width, height", "corners, x1, y1, x2, y2"
_CENTRES = "a centre, a width and a height"


def with_sizes(people: People, pictures: np.ndarray, notes: list[str]) -> People:
    """The people with usable boxes and areas. What had to be changed is added to `notes`.

    Args:
        people: `boxes` has the file's four numbers, or zeros. `areas` has NaN where it gives none.
        pictures: (N, 2) the width and height of each one's picture, or 0.
    """
    posed = people.posed
    judged = np.flatnonzero(posed)[:: np.count_nonzero(posed) // _MOST_JUDGED + 1]
    boxes, reread = _boxes(people, pictures, judged, notes)
    length, width = _sides(boxes)
    absent = posed & ((width < 0) | (length <= 0))
    boxes[absent] = _spans(people[absent])
    shares = _shares_of_boxes(people.areas[judged], boxes[judged])
    usable = _usable_areas(people, boxes, posed, judged)
    usable &= ~(
        reread & (people.areas > 1.05 * box_areas(boxes))
    )  # They are of the box as misread.

    follow_boxes = len(shares) > 0 and np.mean(abs(shares - _median(shares)) < 0.01) > 0.9
    length, width = _sides(boxes)
    flat = posed & (width < LEAST_WIDTH * length)
    # A box that was drawn around a thin body is as meant. One around its joints is not.
    drawn = (abs(boxes[flat] - _spans(people[flat])) > 1).any(axis=1)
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
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) corners, or zeros for no box; and (N,) which are not as COCO would read them."""
    numbers = people.boxes
    judged = judged[(numbers[judged, 2:] > 0).any(axis=1)]
    joints = people[judged].labelled_joints
    if not len(judged):
        return _read(numbers, _USUAL), np.zeros(len(people), bool)
    fractions = numbers[judged].max() <= 1.5 and np.nanmax(joints) > 2
    if fractions:
        numbers = numbers * np.tile(pictures, 2)
    reading = _reading(numbers[judged], joints, pictures[judged])
    boxes = _read(numbers, reading)
    if _held(boxes[judged], joints).mean() < 0.5:
        return np.where(people.posed[:, None], 0, boxes), people.posed
    if fractions:
        notes.append("`bbox` is in fractions of the picture, and is scaled to pixels.")
    if reading != _USUAL:
        notes.append(f"`bbox` fits the joints only as {reading}, and is read so.")
        return boxes, people.posed

    # Files are merged, so a slip may be in a part alone. One of a few boxes is a coincidence.
    enough, changed = max(_SEVERAL, _COMMON * len(judged)), np.zeros(len(people), bool)
    overhanging = judged[_overhang(boxes[judged], pictures[judged])]
    if np.count_nonzero(_may_be_corners(people[overhanging], numbers[overhanging])) >= enough:
        spans = _spans(people)
        likelier = _overhang(boxes, pictures) | (_offsets(numbers, spans) < _offsets(boxes, spans))
        changed = likelier & _may_be_corners(people, numbers)
        boxes[changed] = numbers[changed]
        notes.append(f"{changed.sum():,} people's `bbox` fits only as {_CORNERS}, and is read so.")
    if (
        np.count_nonzero(_are_whole_pictures(people[judged], boxes[judged], pictures[judged]))
        >= enough
    ):
        boxes[whole := _are_whole_pictures(people, boxes, pictures)] = 0
        changed |= whole
    return boxes, changed


def _reading(numbers: np.ndarray, joints: np.ndarray, pictures: np.ndarray) -> str:
    """COCO's, unless another holds the joints as well, and nearer to the boxes' middles."""
    spans, usual = extents(joints), _read(numbers, _USUAL)
    held, offset = _held(usual, joints).mean(), _median(_offsets(usual, spans))
    # Boxes that are really corners hold the joints either way, so a few prove nothing.
    overhang = _overhang(usual, pictures).any()
    reading = _CENTRES if held < 0.9 else _CORNERS
    if offset < 0.02 or (reading == _CORNERS and len(numbers) < _SEVERAL and not overhang):
        return _USUAL
    other = _read(numbers, reading)
    if np.mean(_sides(other)[1] < 0) > 0.01 or _median(_offsets(other, spans)) >= offset / 2:
        return _USUAL
    return reading if _held(other, joints).mean() >= max(0.9, held - 0.02) else _USUAL


def _overhang(boxes: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """(N,) which boxes reach beyond their picture's right or lower edge."""
    return np.any((boxes[:, 2:] > pictures + 1) & (pictures > 0), axis=1)


def _may_be_corners(people: People, numbers: np.ndarray) -> np.ndarray:
    return (_sides(numbers)[1] > 0) & (_held(numbers, people.labelled_joints) > 0.8)


def _are_whole_pictures(people: People, boxes: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """(N,) which boxes are their picture, although the body is far smaller."""
    whole = np.all(abs(boxes - np.hstack([0 * pictures, pictures])) <= 1, axis=1)
    whole[whole] = _diagonals(_spans(people[whole])) < 0.7 * _diagonals(boxes[whole])
    return whole


def _read(numbers: np.ndarray, reading: str) -> np.ndarray:
    """(N, 4) corners."""
    first, second = numbers[:, :2], numbers[:, 2:]
    if reading == _CENTRES:
        first = first - second / 2
    return np.hstack([first, second if reading == _CORNERS else first + second])


def _offsets(boxes: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """(N,) the distance between the middles of a box and of its joints, in the joints' span."""
    shifts = boxes - spans
    return np.hypot(*(shifts[:, :2] + shifts[:, 2:]).T) / 2 / _diagonals(spans).clip(1)


def _held(boxes: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(N,) the share of each one's labelled joints that are in its box, or just outside."""
    slack = 1 + 0.05 * (boxes[:, 2:] - boxes[:, :2])
    (left, top), (right, bottom) = (boxes[:, :2] - slack).T, (boxes[:, 2:] + slack).T
    x, y = joints.T
    inside = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
    return inside.sum(axis=0) / np.isfinite(x).sum(axis=0).clip(1)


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
        plausible = least <= _median(areas[judged] / squares[judged]) <= most
        if len(judged) >= _SEVERAL and np.ptp(areas[judged]) == 0:
            small, large = np.percentile(squares[judged], [10, 90])
            plausible &= large < _MOST_SPREAD * small
        usable &= ~posed | plausible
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
    places = np.column_stack([_spans(people)[:, :2], apart * people.image])
    nearest = KDTree(places).query(places, k=2)[0][:, 1]
    return float(np.median(nearest))


def _grown(boxes: np.ndarray, least: np.ndarray) -> np.ndarray:
    """(N, 4) boxes about the same centres, with no side shorter than (N,) `least`."""
    lacking = (least[:, None] - (boxes[:, 2:] - boxes[:, :2])).clip(0) / 2
    return boxes + np.hstack([-lacking, lacking])


def _spans(people: People) -> np.ndarray:
    return extents(people.labelled_joints)


def _sides(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) the longer and the shorter."""
    across, down = boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
    return np.maximum(across, down), np.minimum(across, down)


def _median(values: np.ndarray) -> float:
    """NumPy's own takes longer than all else here, on a small file."""
    return float(np.sort(values)[len(values) // 2])


def _diagonals(boxes: np.ndarray) -> np.ndarray:
    return np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T)
