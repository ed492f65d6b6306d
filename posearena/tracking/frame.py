"""What a tracker is told about each frame, and measures of the poses in it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from posearena.structures import Candidates, Poses, Skeleton
from posearena.structures.geometry import Affine
from posearena.structures.means import known_mean

_SIZE_PER_SPREAD = 4  # A standing person's joints average a quarter of the height from the middle.
SIZE_OF_A_POINT = 100  # Pixels. Assumed where there is nothing with an extent to go by.
NO_TRACK = -1
_SAME_PLACE = 0.5  # Pixels.


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame's detections, in its pixels. Only `poses` is needed.

    Attributes:
        candidates: The joint candidates that `poses` were made of, with their votes or links.
        image: (H, W, 3) RGB, for the bodies' colours, the camera's motion and optical flow.
        boxes: (B, 5) person boxes as x1, y1, x2, y2 and score.
    """

    poses: Poses
    candidates: Candidates | None = None
    image: np.ndarray | None = None
    boxes: np.ndarray | None = None

    def above(self, threshold: float) -> "Frame":
        """Without the poses that score less.

        A confident joint of theirs may be a stray one of someone real, so it stays a candidate.
        """
        poses, candidates = self.poses.above(threshold), self.candidates
        if candidates is not None:
            found = poses.joint_scores > 0
            kept = find(candidates, poses.joints[found], found.nonzero()[1]) >= 0
            kept |= candidates.scores > threshold
            candidates = replace(candidates, scores=candidates.scores * kept)
        return replace(self, poses=poses, candidates=candidates)


class Steadied(NamedTuple):
    """One frame's tracked poses, in steady pixels, and (2,) what turns those into the picture's."""

    poses: Poses
    camera: np.ndarray

    def as_seen(self) -> Poses:
        return Affine.shift(*self.camera).poses(self.poses) if self.camera.any() else self.poses


def find(candidates: Candidates, points: np.ndarray, types: np.ndarray) -> np.ndarray:
    """For each candidate, the index of the same joint among (M, 2) `points`, or -1."""
    candidate, joint = np.nonzero(candidates.types[:, None] == types)
    same = length(candidates.points[candidate] - points[joint]) < _SAME_PLACE
    found = np.full(len(candidates), -1)
    found[candidate[same]] = joint[same]
    return found


def length(vectors: np.ndarray) -> np.ndarray:
    """The lengths of (..., 2) vectors; several times faster than `np.linalg.norm`."""
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)


def extent(joints: np.ndarray) -> np.ndarray:
    """(N,) about the height in pixels of (N, K, 2) poses, whatever their skeleton and bearing."""
    offsets = joints - known_mean(joints, 1)[:, None]
    return _SIZE_PER_SPREAD * known_mean(length(offsets), 1, 0)


def twins_of(skeleton: Skeleton) -> np.ndarray:
    """(K,) each joint's twin on the other side, or itself if that is not known."""
    return np.arange(len(skeleton)) if skeleton.unpaired else skeleton.mirror


def only(poses: Poses, kept: np.ndarray) -> Poses:
    """Just the (N, K) `kept` joints, and the people who have any."""
    kept = kept & poses.present
    joints = np.where(kept[..., None], poses.joints, np.nan)
    return replace(poses, joints=joints, joint_scores=poses.joint_scores * kept)[kept.any(axis=1)]
