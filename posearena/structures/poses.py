"""What estimators find in one image: joint candidates, and the poses made of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posearena.structures.boxes import extents
from posearena.structures.rows import JointRows
from posearena.structures.skeleton import Skeleton

USUAL_THRESHOLD = 0.2
"""The lowest score of a pose that is taken for real, if its model has no threshold of its own."""
USUAL_JOINT_THRESHOLD = 0.15
"""The lowest score of a joint that is drawn, or becomes a label."""


@dataclass(frozen=True, eq=False)
class Poses(JointRows):
    """The N people found in one image. N may be 0.

    Attributes:
        joints: (N, K, 2) pixels. NaN marks a joint that is absent.
        joint_scores: (N, K) confidences. 0 for a joint that is absent or merely guessed.
        scores: (N,) what people are ranked by.
        boxes: (N, 4) pixels.
        track_ids: (N,) integers.
    """

    joints: np.ndarray
    joint_scores: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray | None = None
    track_ids: np.ndarray | None = None

    @classmethod
    def empty(cls, num_joints: int) -> Self:
        return cls(np.zeros((0, num_joints, 2)), np.zeros((0, num_joints)), np.zeros(0))

    @classmethod
    def of_boxes(cls, boxes: np.ndarray, num_joints: int) -> Self:
        """People without joints, from a detector's (N, 5) boxes and scores."""
        shape = len(boxes), num_joints
        return cls(np.full((*shape, 2), np.nan), np.zeros(shape), boxes[:, 4], boxes[:, :4])

    @property
    def scored_boxes(self) -> np.ndarray:
        """(N, 5) boxes and scores, as a detector gives them. Without boxes, the joints' extent."""
        boxes = extents(self.joints) if self.boxes is None else self.boxes
        return np.column_stack([boxes, self.scores])

    def above(self, threshold: float) -> Self:
        """Those that score this or more."""
        return self[self.scores >= threshold]

    def with_joints_above(self, threshold: float) -> Self:
        """With the joints that score no more than this absent."""
        kept = self.joint_scores > threshold
        joints = np.where(kept[..., None], self.joints, np.nan)
        return replace(self, joints=joints, joint_scores=self.joint_scores * kept)

    def without_guesses(self) -> Self:
        """With the joints that were not found absent. Those that a tracker filled in stay."""
        return self.with_joints_above(0) if self.track_ids is None else self

    def sides_swapped(self, skeleton: Skeleton) -> Self:
        """With each left joint named as its right twin, and the other way round."""
        twins = skeleton.mirror
        return replace(self, joints=self.joints[:, twins], joint_scores=self.joint_scores[:, twins])

    def converted(self, source: Skeleton, target: Skeleton) -> Self:
        """The same people on another skeleton. Joints that `source` lacks are absent."""
        return replace(
            self,
            joints=target.take(self.joints, source, np.nan),
            joint_scores=target.take(self.joint_scores, source, 0),
        )


@dataclass(frozen=True, eq=False)
class Candidates:
    """The M joint candidates of one image, before they are grouped into people.

    Attributes:
        points: (M, 2) pixels.
        scores: (M,) peak heights, from 0 to 1.
        types: (M,) joint indices, ascending; within a type the best candidate comes first.
        votes: (M, 2) where each candidate puts its person's centroid, in pixels.
        links: (P, 2) pairs of candidates that a part affinity field supports as a limb.
        link_scores: (P,) that support, from 0 to about 1.
    """

    points: np.ndarray
    scores: np.ndarray
    types: np.ndarray
    votes: np.ndarray | None = None
    links: np.ndarray | None = None
    link_scores: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.points)
