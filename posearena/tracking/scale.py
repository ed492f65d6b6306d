"""The units in which a video's scores and sizes are measured."""

import numpy as np

from posearena.structures import Poses
from posearena.tracking.clock import Clock
from posearena.tracking.frame import SIZE_OF_A_POINT, extent

_MIN_SCORE = 0.25  # Or a video with nobody in it would have its noise taken for people.
_MEMORY = 1.65  # Seconds, of the running averages.


class Scale:
    """The mean joint `score`, count of `joints` and `size` of recent frames' best poses.

    Dividing by them makes costs independent of the detector, since a weak model's peaks of 0.4 mean
    what a strong one's of 0.8 do, and of the skeleton, some of whose joints may never be found.
    """

    def __init__(self, clock: Clock) -> None:
        self._fading = np.exp(-1 / (_MEMORY * clock.fps))
        self.score, self.joints, self.size = 1.0, 1.0, float(SIZE_OF_A_POINT)
        self._totals = np.zeros(4)

    def update(self, poses: Poses) -> None:
        """Take in the next frame's poses, each of which has at least one joint."""
        if not len(poses):
            return
        best = poses[[int(poses.joint_scores.sum(axis=1).argmax())]]
        joints = best.present.sum()
        latest = best.joint_scores.sum() / joints, joints, extent(best.joints)[0] or self.size, 1
        self._totals = self._fading * self._totals + latest
        score, self.joints, self.size = self._totals[:3] / self._totals[3]
        self.score = max(score, _MIN_SCORE)

    def strengths(self, poses: Poses) -> np.ndarray:
        """(N,) about 1 for a pose that is as confident and as complete as the best."""
        return poses.joint_scores.sum(axis=1) / (self.score * self.joints)

    def sizes(self, poses: Poses) -> np.ndarray:
        """(N,) pixels. A joint or two say little about the size of their person."""
        return np.maximum(extent(poses.joints), self.size / poses.present.sum(axis=1).clip(1))
