"""Person boxes rule out false joints: the filter before the multicut, and Refine after it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from posearena.structures import Candidates, Poses
from posearena.structures.boxes import box_iou, extents
from posearena.tracking.clock import Clock
from posearena.tracking.frame import Frame, only

CONFIDENT = 0.5
ENLARGEMENT = 1.1
REACH = 0.03  # Seconds. Detectors miss people too, so the filter borrows the boxes of near frames.
_SAME_BOX = 0.99
_LEAST_FIT = 0.1
_FAINT = 0.75  # Of a pose's mean score. A box often clips a hand, so a clearer joint stays.


def confident(boxes: np.ndarray) -> np.ndarray:
    return boxes[boxes[:, 4] >= CONFIDENT, :4]


def inside(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(..., B) which of (B, 4) enlarged boxes hold each of (..., 2) points."""
    sides = boxes[:, 2:] - boxes[:, :2]
    near = abs(points[..., None, :] - (boxes[:, :2] + sides / 2)) <= ENLARGEMENT * sides / 2
    return near[..., 0] & near[..., 1]


def own_scores(poses: Poses, boxes: np.ndarray | None) -> np.ndarray:
    """(N,) the score of the one of (B, 5) boxes that each pose was estimated in, or NaN."""
    if poses.boxes is None or boxes is None:
        return np.full(len(poses), np.nan)
    same = box_iou(poses.boxes[:, None], boxes[:, :4]) > _SAME_BOX
    return np.fmax.reduce(np.where(same, boxes[:, 4], np.nan), axis=1, initial=np.nan)


def box_filter(frames: Iterable[Frame], clock: Clock, looks_ahead: bool = True) -> Iterator[Frame]:
    """Drop the joints and candidates that lie in no confident box.

    Frames without boxes pass, and so does a pose that was estimated in one of its frame's.
    """
    behind = clock.frames(REACH)
    ahead = behind * looks_ahead
    near: deque[Frame | None] = deque([None] * (behind + ahead), maxlen=behind + ahead + 1)
    for newest in chain(frames, repeat(None, ahead)):
        near.append(newest)
        if (frame := near[behind]) is None:
            continue
        if frame.boxes is not None:
            boxes = confident(np.vstack([f.boxes for f in near if f and f.boxes is not None]))
            vouched = np.isfinite(own_scores(frame.poses, frame.boxes))[:, None]
            poses = only(frame.poses, vouched | inside(frame.poses.joints, boxes).any(axis=2))
            frame = replace(frame, poses=poses, candidates=_within(frame.candidates, boxes))
        yield frame


def _within(candidates: Candidates | None, boxes: np.ndarray) -> Candidates | None:
    """A score of 0 removes a candidate, and leaves the numbering that links depend on."""
    if candidates is None:
        return None
    held = inside(candidates.points, boxes).any(axis=1)
    return replace(candidates, scores=candidates.scores * held)


def refine(poses: Poses, boxes: np.ndarray | None) -> Poses:
    """Drop the faint joints outside each pose's own box, if it has one. No pose goes."""
    if boxes is None or not len(poses) or not len(boxes := confident(boxes)):
        return poses
    held, counts = inside(poses.joints, boxes).swapaxes(1, 2), poses.present.sum(axis=1).clip(1)
    # A box is matched to the joints within it, since an outlier would spoil the overlap.
    within = np.where(held[..., None], poses.joints[:, None], np.nan)
    spans = extents(within.reshape(-1, *within.shape[2:])).reshape(len(poses), -1, 4)
    fits = np.nan_to_num(box_iou(spans, boxes)) * held.sum(axis=2) / counts[:, None]
    rows, own = np.arange(len(poses)), fits.argmax(axis=1)
    boxless = (fits.argmax(axis=0)[own] != rows) | (fits[rows, own] < _LEAST_FIT)
    clear = poses.joint_scores > _FAINT * (poses.joint_scores.sum(axis=1) / counts)[:, None]
    kept = held[rows, own] | boxless[:, None] | clear
    joints = np.where(kept[..., None], poses.joints, np.nan)
    return replace(poses, joints=joints, joint_scores=poses.joint_scores * kept)


def supported(poses: Poses, boxes: np.ndarray) -> Poses:
    """The poses with at least half of their found joints in one confident box of (N, 5)."""
    found = poses.joint_scores > 0
    held = (inside(poses.joints, confident(boxes)) & found[..., None]).sum(axis=1)
    return poses[2 * held.max(axis=1, initial=0) >= found.sum(axis=1).clip(1)]
