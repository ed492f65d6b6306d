"""Where MPII's protocols let a method look.

A method is told only the box around a group's centres, and their mean `scale`: MPII's measure of
a person, in units of 200 pixels.
"""

from collections.abc import Sequence

import numpy as np

from posearena.formats.skeletons import SIZE_PER_DIAGONAL
from posearena.structures import Annotations, People, Poses
from posearena.structures.boxes import diagonals

SCALE_PER_DIAGONAL = 0.04 * SIZE_PER_DIAGONAL  # Of a head box.
_PIXELS_PER_SCALE = 200
# Pixels per unit of scale, by which the box around the centres grows.
_REGION_MARGIN = 150
_ANCHOR_MARGIN = 50 / 1.1714  # As the partition network's authors (Nie et al., 2018) have it.
_OUTWARDS = np.array([-1, -1, 1, 1])


def around(centre_boxes: np.ndarray, scales: np.ndarray) -> dict[str, np.ndarray]:
    """`Images.regions` and `Images.anchors`, from (I, 4) boxes around centres and (I,) scales."""
    return {
        "regions": centre_boxes + _REGION_MARGIN * scales[:, None] * _OUTWARDS,
        "anchors": centre_boxes + _ANCHOR_MARGIN * scales[:, None] * _OUTWARDS,
    }


def views(truth: Annotations) -> np.ndarray | None:
    """(I, 5) each row's region, and how tall its people are said to be, in pixels."""
    regions, anchors = truth.images.regions, truth.images.anchors
    if regions is None or anchors is None:
        return regions
    scales = (anchors[:, 0] - regions[:, 0]) / (_REGION_MARGIN - _ANCHOR_MARGIN)
    return np.column_stack([regions, _PIXELS_PER_SCALE * scales])


def heights(people: People) -> np.ndarray:
    """(N,) pixels: as in `views`, whatever the posture, given a head box. Else their own box's."""
    boxed = people.boxes[:, 3] - people.boxes[:, 1]
    if (heads := people.head_boxes) is None:
        return boxed
    scales = SCALE_PER_DIAGONAL * diagonals(heads)
    return np.where(scales > 0, _PIXELS_PER_SCALE * scales, boxed)


def best_joints(poses: Sequence[Poses], num_joints: int) -> np.ndarray:
    """(I, K, 2) the joints of each row's best-scored pose, or NaN where it has none."""
    joints = np.full((len(poses), num_joints, 2), np.nan)
    for row, found in enumerate(poses):
        if len(found):
            joints[row] = found.joints[found.scores.argmax()]
    return joints
