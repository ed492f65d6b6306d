"""Reassigning joints to tracks, now that each track is known both before and after a frame.

The graph predicts motion from the past alone, so it leaves some exchanged limbs with the wrong
person and some fast ones with nobody.
"""

from dataclasses import dataclass

import numpy as np

from posearena.structures import Poses
from posearena.structures.rows import Rows
from posearena.tracking.blocks import Track
from posearena.tracking.frame import length
from posearena.tracking.gaps import fillable
from posearena.tracking.smoothing import smooth

_STAYING = 0.3  # Tolerances. The discount for the track that has the joint now.
_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class _Options(Rows):
    """C possible assignments of a pose's joint to a track, each with its cost in tolerances."""

    track: np.ndarray
    pose: np.ndarray
    time: np.ndarray
    joint: np.ndarray
    cost: np.ndarray


def reassigned(tracks: list[Track], frames: list[Poses]) -> list[Track]:
    """Each of N tracks with the joints of the T `frames` that fit it best. No joint is moved."""
    joints, scores = _padded(frames)
    options = _Options.concatenate([_options(n, track, joints) for n, track in enumerate(tracks)])
    options = options[np.argsort(options.cost, kind="stable")]
    rows = np.full((len(tracks), *scores.shape[1:]), -1)
    for _ in range(2):  # The second time is for those who lost their first choice.
        wanted = np.ravel_multi_index((options.pose, options.time, options.joint), scores.shape)
        wanting = np.ravel_multi_index((options.track, options.time, options.joint), rows.shape)
        mutual = _firsts(wanted) & _firsts(wanting)
        rows.flat[wanting[mutual]] = options.pose[mutual]
        options = options[~np.isin(wanted, wanted[mutual]) & ~np.isin(wanting, wanting[mutual])]
    time, joint = np.indices(scores.shape[1:])
    dealt = [
        Track(track.id, joints[own, time, joint], scores[own, time, joint])
        for track, own in zip(tracks, rows, strict=True)
    ]
    return [track for track in dealt if len(track.seen)]


def _options(number: int, track: Track, joints: np.ndarray) -> _Options:
    """Those of the (P, T, K, 2) joints that are less than one tolerance from the track."""
    fit = smooth(track, _ROUNDS)
    there = fillable(fit.inliers)
    time, joint = np.nonzero(there | np.isfinite(track.joints[..., 0]))
    points = joints[:, time, joint]
    misses = length(points - fit.expected[time, joint]) / fit.tolerance
    # Its own joints stay if nobody else wants them, for the last fit to judge.
    own = points[..., 0] == track.joints[time, joint, 0]
    pose, slot = np.nonzero(own | (there[time, joint] & (misses < 1)))
    misses = misses[pose, slot]
    costs = np.where(own[pose, slot], np.minimum(misses - _STAYING, 0.99), misses)
    return _Options(np.full(len(pose), number), pose, time[slot], joint[slot], costs)


def _firsts(values: np.ndarray) -> np.ndarray:
    """A mask of each value's first appearance."""
    mask = np.zeros(len(values), bool)
    mask[np.unique(values, return_index=True)[1]] = True
    return mask


def _padded(frames: list[Poses]) -> tuple[np.ndarray, np.ndarray]:
    """(P, T, K, 2) joints and (P, T, K) scores of every pose. The last row is empty."""
    scores = np.zeros((max(map(len, frames)) + 1, len(frames), frames[0].joints.shape[1]))
    joints = np.full((*scores.shape, 2), np.nan)
    for time, poses in enumerate(frames):
        joints[: len(poses), time], scores[: len(poses), time] = poses.joints, poses.joint_scores
    return joints, scores
