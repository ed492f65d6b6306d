"""What a detector's boxes and a single-person network change in poses that are already found."""

from dataclasses import replace

import numpy as np

from posearena.formats.repairs.sizes import AREA_PER_BOX
from posearena.structures import Poses, Skeleton
from posearena.structures.boxes import box_areas, extents
from posearena.structures.similarity import joint_similarity, oks_spreads
from posearena.tracking.boxes import confident, inside

MIN_JOINTS = 3  # Fewer say too little about where the person's box is.
MIN_JOINT_SCORE = 0.2
MIN_SIMILARITY = 0.1  # As in OKS. A joint that would move further is taken for someone else's.
BOX_MARGIN = 0.1  # Of the joints' longer extent, on every side: a body is wider than its joints.


def supported(poses: Poses, boxes: np.ndarray) -> Poses:
    """The poses with at least half of their found joints in one confident box of (N, 5)."""
    found = poses.joint_scores > 0
    held = (inside(poses.joints, confident(boxes)) & found[..., None]).sum(axis=1)
    return poses[2 * held.max(axis=1, initial=0) >= found.sum(axis=1).clip(1)]


def refinable(poses: Poses) -> tuple[np.ndarray, np.ndarray]:
    """(R,) the rows of the poses that are worth a second look, and their (R, 4) boxes."""
    found = poses.joint_scores > 0
    rows = np.flatnonzero(found.sum(axis=1) >= MIN_JOINTS)
    boxes = extents(np.where(found[rows, :, None], poses.joints[rows], np.nan))
    margins = BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
    return rows, boxes + margins * [-1, -1, 1, 1]


def refined(poses: Poses, rows: np.ndarray, second: Poses, skeleton: Skeleton) -> Poses:
    """Take each joint of `second` that is confident, and either near the first or newly found.

    Args:
        second: A second estimate of each of the `rows` of `poses`, with the box that it is from.
    """
    assert second.boxes is not None
    joints, scores = poses.joints.copy(), poses.joint_scores.copy()
    areas = AREA_PER_BOX * box_areas(second.boxes).clip(1)
    spreads = oks_spreads(areas, skeleton.sigmas)
    near = joint_similarity(second.joints, joints[rows], spreads) >= MIN_SIMILARITY
    taken = (second.joint_scores >= MIN_JOINT_SCORE) & (near | (scores[rows] == 0))
    joints[rows] = np.where(taken[..., None], second.joints, joints[rows])
    # The ranking stays: completed, a fragment would pass for a second copy of a whole person.
    scores[rows] = np.where(taken & (scores[rows] == 0), second.joint_scores, scores[rows])
    return replace(poses, joints=joints, joint_scores=scores)
