"""Person boxes rule out false joints: the filter before the multicut, and Refine after it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from posearena.structures import Candidates, Poses
from posearena.structures.boxes import box_iou, extents
from posearena.tracking.frame import Frame, only

CONFIDENT = 0.5
ENLARGEMENT = 1.1
REACH = 1  # Frames. Detectors miss people too, so the filter borrows the boxes of near frames.
_LEAST_OVERLAP = 0.7


def confident(boxes: np.ndarray) -> np.ndarray:
    return boxes[boxes[:, 4] >= CONFIDENT, :4]


def inside(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(..., B) which of (B, 4) enlarged boxes hold each of (..., 2) points."""
    sides = boxes[:, 2:] - boxes[:, :2]
    near = abs(points[..., None, :] - (boxes[:, :2] + sides / 2)) <= ENLARGEMENT * sides / 2
    return near[..., 0] & near[..., 1]


def box_filter(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Drop the joints and candidates that lie in no confident box. Frames without boxes pass."""
    near: deque[Frame | None] = deque([None] * 2 * REACH, maxlen=2 * REACH + 1)
    for newest in chain(frames, repeat(None, REACH)):
        near.append(newest)
        if (frame := near[REACH]) is None:
            continue
        if frame.boxes is not None:
            boxes = confident(np.vstack([f.boxes for f in near if f and f.boxes is not None]))
            poses = only(frame.poses, inside(frame.poses.joints, boxes).sum(axis=2) > 0)
            frame = replace(frame, poses=poses, candidates=_within(frame.candidates, boxes))
        yield frame


def _within(candidates: Candidates | None, boxes: np.ndarray) -> Candidates | None:
    """A score of 0 removes a candidate, and leaves the numbering that links depend on."""
    if candidates is None:
        return None
    held = inside(candidates.points, boxes).any(axis=1)
    return replace(candidates, scores=candidates.scores * held)


def refine(poses: Poses, boxes: np.ndarray | None) -> Poses:
    """Drop the joints outside each pose's best-matching box, if it has one."""
    if boxes is None or not len(poses) or not len(boxes := confident(boxes)):
        return poses
    overlaps = box_iou(extents(poses.joints)[:, None], boxes)
    held = inside(poses.joints, boxes)[np.arange(len(poses)), :, overlaps.argmax(axis=1)]
    return only(poses, held | (overlaps.max(axis=1, keepdims=True) < _LEAST_OVERLAP))


def supported(poses: Poses, boxes: np.ndarray) -> Poses:
    """The poses with at least half of their found joints in one confident box of (N, 5)."""
    found = poses.joint_scores > 0
    held = (inside(poses.joints, confident(boxes)) & found[..., None]).sum(axis=1)
    return poses[2 * held.max(axis=1, initial=0) >= found.sum(axis=1).clip(1)]
