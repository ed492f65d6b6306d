"""Reassigning joints to tracks, now that each track is known both before and after a frame.

The graph predicts motion from the past alone, so it leaves some exchanged limbs with the wrong
person and some fast ones with nobody. A left and a right that flipped are swapped back here too.
"""

from dataclasses import dataclass, replace

import numpy as np

from posearena.structures import Poses
from posearena.structures.rows import Rows
from posearena.tracking.cleaning.blocks import Track
from posearena.tracking.cleaning.gaps import fillable
from posearena.tracking.cleaning.smoothing import smooth
from posearena.tracking.clock import Clock
from posearena.tracking.frame import length

_STAYING = 0.3  # Tolerances. The discount for the track that has the joint now.
_FLIPPING = 0.3  # Tolerances. The surcharge for taking a joint for its twin.
_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class _Options(Rows):
    """C possible assignments of a pose's joint to a track, each with its cost in tolerances."""

    track: np.ndarray
    pose: np.ndarray
    time: np.ndarray
    joint: np.ndarray
    taken_for: np.ndarray
    cost: np.ndarray


def reassigned(
    tracks: list[Track], frames: list[Poses], twins: np.ndarray, clock: Clock
) -> list[Track]:
    """Each of N tracks with the joints of the T `frames` that fit it best. No joint is moved."""
    if not (tracks := [track for track in tracks if len(track.seen)]):
        return []
    joints, scores = _padded(frames)
    parts = [_options(n, track, joints, twins, clock) for n, track in enumerate(tracks)]
    options = _Options.concatenate(parts)
    options = options[np.argsort(options.cost, kind="stable")]
    shape = len(tracks), *scores.shape[1:]
    sources = np.full(shape, scores.size - 1)
    for _ in range(2):  # The second time is for those who lost their first choice.
        wanted = np.ravel_multi_index((options.pose, options.time, options.joint), scores.shape)
        wanting = np.ravel_multi_index((options.track, options.time, options.taken_for), shape)
        mutual = _firsts(wanted) & _firsts(wanting)
        sources.flat[wanting[mutual]] = wanted[mutual]
        options = options[~np.isin(wanted, wanted[mutual]) & ~np.isin(wanting, wanting[mutual])]
    dealt = [
        replace(track, joints=joints.reshape(-1, 2)[own], scores=scores.ravel()[own])
        for track, own in zip(tracks, sources, strict=True)
    ]
    return [track for track in dealt if len(track.seen)]


def _options(
    number: int, track: Track, joints: np.ndarray, twins: np.ndarray, clock: Clock
) -> _Options:
    """Those of the (P, T, K, 2) joints that are less than one tolerance from the track."""
    fit = smooth(track, _ROUNDS, clock)
    there = fillable(fit.inliers, clock)
    time, joint = np.nonzero(there | np.isfinite(track.joints[..., 0]))
    points = joints[:, time, joint]
    misses = length(points - fit.expected[time, joint]) / fit.tolerance
    # Its own joints stay if nobody else wants them, for the last fit to judge.
    own = points[..., 0] == track.joints[time, joint, 0]
    pose, slot = np.nonzero(own | (there[time, joint] & (misses < 1)))
    misses = misses[pose, slot]
    costs = np.where(own[pose, slot], np.minimum(misses - _STAYING, 0.99), misses)
    plain = _Options(np.full(len(pose), number), pose, time[slot], joint[slot], joint[slot], costs)

    time, joint = np.nonzero(there & ~fit.inliers & (twins != np.arange(len(twins))))
    misses = length(joints[:, time, twins[joint]] - fit.expected[time, joint]) / fit.tolerance
    pose, slot = np.nonzero(misses < 1)
    time, joint, costs = time[slot], joint[slot], (misses[pose, slot] + _FLIPPING).clip(max=0.98)
    flipped = _Options(np.full(len(pose), number), pose, time, twins[joint], joint, costs)
    return _Options.concatenate([plain, flipped])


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
