"""Swapping back a left and a right that have just changed places, by the past alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from posearena.structures.means import known_mean
from posearena.tracking.assignment import rows_of
from posearena.tracking.clock import Clock
from posearena.tracking.frame import extent, length
from posearena.tracking.matching.hungarian import Followed

LONGEST_FLIP = 0.07  # Seconds. One that lasts is the model's change of mind, or limbs that crossed.
_LEAST_JUMP = 0.08  # Body sizes.
_CLOSER = 0.4  # Of the jump: how near the joints must be to each other's last places.


def unflipped(stream: Iterable[Followed], twins: np.ndarray, clock: Clock) -> Iterator[Followed]:
    """Each frame at once. (K,) `twins` pair left with right."""
    ids, last, streaks = np.zeros(0), np.zeros((0, len(twins), 2)), np.zeros((0, len(twins)))
    for sighting, trails in stream:
        poses, rows, ids = sighting.poses, rows_of(sighting.ids, ids), sighting.ids
        before = np.insert(last, len(last), np.nan, axis=0)[rows]
        streaks = np.insert(streaks, len(streaks), 0, axis=0)[rows]
        before += known_mean(poses.joints - before, 1)[:, None]
        stay, swap = (length(poses.joints - places) for places in (before, before[:, twins]))
        stay, swap = (known_mean(np.stack([miss, miss[:, twins]]), 0) for miss in (stay, swap))
        flipped = (swap < _CLOSER * stay) & (stay > _LEAST_JUMP * extent(poses.joints)[:, None])
        flipped &= streaks < round(LONGEST_FLIP * clock.fps)
        own = np.arange(len(ids))[:, None], np.where(flipped, twins, np.arange(len(twins)))
        poses = replace(poses, joints=poses.joints[own], joint_scores=poses.joint_scores[own])
        last, streaks = poses.joints, (streaks + 1) * flipped
        yield Followed(replace(sighting, poses=poses), trails)
