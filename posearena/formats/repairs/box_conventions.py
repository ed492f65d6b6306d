"""How a file means the four numbers of its boxes, judged by where its joints lie."""

import numpy as np

from posearena.structures import People
from posearena.structures.boxes import diagonals, extents, long_and_short
from posearena.wording import counted

SEVERAL = 4  # The bodies from which a slip is no coincidence.
_COMMON = 0.1  # The same, as a share of those that are judged.
_USUAL, _CORNERS = "x, y, width, height", "corners, x1, y1, x2, y2"
_CENTRES = "a centre, a width and a height"


def as_corners(
    people: People, pictures: np.ndarray, judged: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) corners, or zeros for no box; and (N,) which are not as COCO would read them.

    Args:
        people: `boxes` has the file's four numbers.
        pictures: (N, 2) the width and height of each one's picture, or 0.
        judged: The rows of a sample of the posed people.
    """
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
        return np.where(people.crowd[:, None], boxes, 0), people.posed
    if fractions:
        notes.append("`bbox` is in fractions of the picture, and is scaled to pixels.")
    if reading != _USUAL:
        notes.append(f"`bbox` fits the joints only as {reading}, and is read so.")
        return boxes, people.posed

    # Files are merged, so a slip may be in a part alone. One of a few boxes is a coincidence.
    enough, changed = max(SEVERAL, _COMMON * len(judged)), np.zeros(len(people), bool)
    overhanging = judged[_overhang(boxes[judged], pictures[judged])]
    if np.count_nonzero(_may_be_corners(people[overhanging], numbers[overhanging])) >= enough:
        spans = people.spans
        likelier = _overhang(boxes, pictures) | (_offsets(numbers, spans) < _offsets(boxes, spans))
        changed = likelier & _may_be_corners(people, numbers)
        boxes[changed] = numbers[changed]
        notes.append(
            f"`bbox` of {counted(changed.sum(), 'annotation')} fits only as {_CORNERS}, and is "
            "read so."
        )
    if _are_whole_pictures(people[judged], boxes[judged], pictures[judged]).sum() >= enough:
        boxes[whole := _are_whole_pictures(people, boxes, pictures)] = 0
        changed |= whole
    return boxes, changed


def _reading(numbers: np.ndarray, joints: np.ndarray, pictures: np.ndarray) -> str:
    """COCO's, unless another holds the joints as well, and nearer to the boxes' middles."""
    spans, usual = extents(joints), _read(numbers, _USUAL)
    held, offset = _held(usual, joints).mean(), median(_offsets(usual, spans))
    # Boxes that are really corners hold the joints either way, so a few prove nothing.
    overhang = _overhang(usual, pictures).any()
    reading = _CENTRES if held < 0.9 else _CORNERS
    if offset < 0.02 or (reading == _CORNERS and len(numbers) < SEVERAL and not overhang):
        return _USUAL
    other = _read(numbers, reading)
    if np.mean(long_and_short(other)[1] < 0) > 0.01 or median(_offsets(other, spans)) >= offset / 2:
        return _USUAL
    return reading if _held(other, joints).mean() >= max(0.9, held - 0.02) else _USUAL


def _overhang(boxes: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """(N,) which boxes reach beyond their picture's right or lower edge."""
    return np.any((boxes[:, 2:] > pictures + 1) & (pictures > 0), axis=1)


def _may_be_corners(people: People, numbers: np.ndarray) -> np.ndarray:
    fits = (_held(numbers, people.labelled_joints) > 0.8) | ~people.posed
    return (long_and_short(numbers)[1] > 0) & fits


def _are_whole_pictures(people: People, boxes: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """(N,) which boxes are their picture, although the body is far smaller or has no joints."""
    whole = np.all(abs(boxes - np.hstack([0 * pictures, pictures])) <= 1, axis=1)
    whole[whole] = ~(diagonals(people[whole].spans) >= 0.7 * diagonals(boxes[whole]))
    return whole & ~people.crowd


def _read(numbers: np.ndarray, reading: str) -> np.ndarray:
    """(N, 4) corners."""
    first, second = numbers[:, :2], numbers[:, 2:]
    if reading == _CENTRES:
        first = first - second / 2
    return np.hstack([first, second if reading == _CORNERS else first + second])


def _offsets(boxes: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """(N,) the distance between the middles of a box and of its joints, in the joints' span."""
    shifts = boxes - spans
    return np.hypot(*(shifts[:, :2] + shifts[:, 2:]).T) / 2 / diagonals(spans).clip(1)


def _held(boxes: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(N,) the share of each one's labelled joints that are in its box, or just outside."""
    slack = 1 + 0.05 * (boxes[:, 2:] - boxes[:, :2])
    (left, top), (right, bottom) = (boxes[:, :2] - slack).T, (boxes[:, 2:] + slack).T
    x, y = joints.T
    inside = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
    return inside.sum(axis=0) / np.isfinite(x).sum(axis=0).clip(1)


def median(values: np.ndarray) -> float:
    """NumPy's own takes longer than all else here, on a small file."""
    return float(np.sort(values)[len(values) // 2])
