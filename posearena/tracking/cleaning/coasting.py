"""Smoothing boxes and filling gaps by the past alone: a body goes on as it was going."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from posearena.structures import Poses
from posearena.structures.means import known_mean
from posearena.tracking.assignment import rows_of
from posearena.tracking.cleaning.gaps import LONGEST_ABSENCE
from posearena.tracking.clock import Clock
from posearena.tracking.frame import Steadied

# Seconds over which a box's place is averaged, and its size and velocity.
_PLACE_MEMORY, _MEMORY = 0.05, 0.3


def coasted(stream: Iterable[Steadied], clock: Clock) -> Iterator[Steadied]:
    """Each frame at once. No joint that was found is moved.

    A body that is missed goes on with the score 0, for no longer than it had been seen.
    """
    last, points = None, np.zeros(0)
    velocities, credits = np.zeros((0, 2)), np.zeros(0)
    for poses, camera in stream:
        if last is None:
            last, points = poses[:0], _points(poses[:0])
        assert poses.track_ids is not None and last.track_ids is not None
        rows = rows_of(poses.track_ids, last.track_ids)
        found, rows = rows >= 0, rows[rows >= 0]
        expected, now = _moved(last, velocities), _points(poses)
        speeds, seen = np.zeros((len(poses), 2)), np.zeros(len(poses))
        seen[found] = credits[rows] + 1
        gains = 1 / seen[found, None].clip(1, 1 + _MEMORY * clock.fps)
        steps = known_mean(now[found] - points[rows], 1, 0)
        speeds[found] = velocities[rows] + gains * (steps - velocities[rows])
        if poses.boxes is not None and expected.boxes is not None:
            boxes = poses.boxes.copy()
            misses = boxes[found] - expected.boxes[rows]
            shifts = np.tile((misses[:, :2] + misses[:, 2:]) / 2, 2)
            boxes[found] = expected.boxes[rows] + gains * (misses - shifts)
            boxes[found] += gains.clip(1 / (1 + _PLACE_MEMORY * clock.fps)) * shifts
            poses = replace(poses, boxes=boxes)
        credits = credits.clip(max=clock.frames(LONGEST_ABSENCE))
        missed = credits >= 1
        missed[rows] = False
        last = Poses.concatenate([poses, expected[missed]])
        points = np.vstack([now, _points(expected[missed])])
        velocities = np.vstack([speeds, velocities[missed]])
        credits = np.append(seen, credits[missed] - 1)
        yield Steadied(last, camera)


def _points(poses: Poses) -> np.ndarray:
    return poses.joints if poses.boxes is None else poses.boxes.reshape(-1, 2, 2)


def _moved(poses: Poses, steps: np.ndarray) -> Poses:
    boxes = None if poses.boxes is None else poses.boxes + np.tile(steps, 2)
    joints, scores = poses.joints + steps[:, None], 0 * poses.joint_scores
    return replace(poses, joints=joints, joint_scores=scores, scores=0 * poses.scores, boxes=boxes)
