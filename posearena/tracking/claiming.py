"""A second look at the grouping, now that each track is known both before and after a frame.

The graph predicts motion from the past alone, so it leaves some exchanged limbs with the wrong
person and some fast ones with nobody.
"""

import numpy as np

from posearena.structures import Poses
from posearena.tracking.blocks import Track
from posearena.tracking.frame import length
from posearena.tracking.gaps import fillable
from posearena.tracking.smoothing import smooth

_LOYALTY = 0.3  # Tolerances. The head start of the track that has the joint now.
_ROUNDS = 2


def claimed(tracks: list[Track], frames: list[Poses]) -> list[Track]:
    """Each of N tracks with the joints of the T `frames` that fit it best. No joint is moved."""
    joints, scores = _padded(frames)
    costs = np.array([_costs(track, joints) for track in tracks])  # (N, P, T, K)
    rows = np.full((len(tracks), *scores.shape[1:]), -1)
    for _ in range(2):  # The second time is for those who lost their first choice.
        mutual = _firsts(costs, axis=0) & _firsts(costs, axis=1) & (costs < 1)
        rows = np.where(mutual.any(axis=1), mutual.argmax(axis=1), rows)
        costs[mutual.any(axis=0) | mutual.any(axis=1, keepdims=True)] = np.inf
    time, joint = np.indices(scores.shape[1:])
    dealt = [
        Track(track.id, joints[own, time, joint], scores[own, time, joint])
        for track, own in zip(tracks, rows, strict=True)
    ]
    return [track for track in dealt if len(track.seen)]


def _costs(track: Track, joints: np.ndarray) -> np.ndarray:
    """(P, T, K) how far each joint is from the track, in tolerances. It wants those below 1."""
    fit = smooth(track, _ROUNDS)
    misses = length(joints - fit.expected) / fit.tolerance
    others = np.where(fillable(fit.inliers) & (misses < 1), misses, np.inf)
    # Its own joints stay if nobody else wants them, for the last fit to judge.
    own = joints[..., 0] == track.joints[..., 0]
    return np.where(own, np.minimum(misses - _LOYALTY, 0.99), others).astype(np.float32)


def _firsts(costs: np.ndarray, axis: int) -> np.ndarray:
    """A mask of one least cost along `axis`."""
    mask = np.zeros(costs.shape, bool)
    np.put_along_axis(mask, costs.argmin(axis, keepdims=True), True, axis)
    return mask


def _padded(frames: list[Poses]) -> tuple[np.ndarray, np.ndarray]:
    """(P, T, K, 2) joints and (P, T, K) scores of every pose. The last row is empty."""
    scores = np.zeros((max(map(len, frames)) + 1, len(frames), frames[0].joints.shape[1]))
    joints = np.full((*scores.shape, 2), np.nan)
    for time, poses in enumerate(frames):
        joints[: len(poses), time], scores[: len(poses), time] = poses.joints, poses.joint_scores
    return joints, scores
