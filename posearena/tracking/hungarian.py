"""The baseline: whole poses, matched from frame to frame (Girdhar et al. 2018)."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from posearena.structures import Poses
from posearena.structures.means import known_mean
from posearena.tracking.frame import Frame, length, only
from posearena.tracking.graph import MIN_JOINT_SCORE
from posearena.tracking.scale import Scale

MEMORY = 6  # Frames for which an unmatched track waits.
MIN_POSE_SCORE = 0.5  # Of the best pose's summed scores. Weaker poses are left out.
_TOLERANCE = 0.15  # Person sizes.
_LEAST_SIMILARITY = 0.1


def hungarian(frames: Iterable[Frame], num_joints: int) -> Iterator[Poses]:
    """Each frame's poses with track ids. No joint changes its pose."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and the multicut needs none.

    scale, opened = Scale(), 0
    latest, ids, seen = Poses.empty(num_joints), np.zeros(0, np.int64), np.zeros(0, np.int64)
    for time, frame in enumerate(frames):
        poses = only(frame.poses, frame.poses.joint_scores > 0)
        scale.update(poses)
        poses = only(poses, poses.joint_scores > MIN_JOINT_SCORE * scale.score)
        poses = poses[scale.strengths(poses) >= MIN_POSE_SCORE]
        sizes = np.maximum(scale.sizes(latest)[:, None], scale.sizes(poses))
        misses = length(latest.joints[:, None] - poses.joints) / sizes[..., None]
        similarity = known_mean(np.exp(-((misses / _TOLERANCE) ** 2)), 2, 0)
        tracks, found = linear_sum_assignment(similarity, maximize=True)
        close = similarity[tracks, found] >= _LEAST_SIMILARITY
        track_ids = opened + np.arange(len(poses))
        track_ids[found[close]] = ids[tracks[close]]
        opened += len(poses)
        yield replace(poses, track_ids=track_ids)

        waiting = ~np.isin(ids, track_ids) & (time - seen < MEMORY)
        latest = Poses.concatenate([latest[waiting], poses])
        ids = np.append(ids[waiting], track_ids)
        seen = np.append(seen[waiting], np.full(len(poses), time))
