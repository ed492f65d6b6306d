"""A stream of tracked poses, seen a block of frames at a time with a margin on either side."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posearena.structures import Poses
from posearena.tracking.cleaning.gaps import LONGEST_HIDING
from posearena.tracking.clock import Clock
from posearena.tracking.frame import NO_TRACK, SIZE_OF_A_POINT, Steadied, extent

_MARGIN = LONGEST_HIDING + 0.1  # Seconds.
_SHORTEST_BLOCK = 128  # Frames. Short blocks cost more in calls than long ones do in arithmetic.


@dataclass(frozen=True, eq=False)
class Track:
    """One identity through T frames, as in `Poses`. What is not seen is NaN.

    Attributes:
        joints: (T, K, 2)
        scores: (T, K)
        boxes: (T, 4)
    """

    id: int
    joints: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray

    @cached_property
    def seen(self) -> np.ndarray:
        """The frames in which it has a joint."""
        return np.flatnonzero(self.scores.any(axis=1))

    @cached_property
    def size(self) -> float:
        """Pixels, from its fuller poses."""
        sizes = np.sort(extent(self.joints[self.seen]))
        return float(sizes[2 * len(sizes) // 3]) or SIZE_OF_A_POINT


@dataclass(frozen=True, eq=False)
class Block:
    """T consecutive frames, of which `own` belong to this block and the rest are its margins."""

    frames: list[Steadied]
    own: range

    def tracks(self) -> Iterator[Track]:
        poses = Poses.concatenate([frame.poses for frame in self.frames])
        assert poses.track_ids is not None
        times = np.arange(len(self.frames)).repeat([len(frame.poses) for frame in self.frames])
        for id in np.setdiff1d(poses.track_ids, NO_TRACK).tolist():
            rows = poses.track_ids == id
            scores = np.zeros((len(self.frames), poses.joints.shape[1]))
            joints, boxes = np.full((*scores.shape, 2), np.nan), np.full((len(scores), 4), np.nan)
            joints[times[rows]], scores[times[rows]] = poses.joints[rows], poses.joint_scores[rows]
            if poses.boxes is not None:
                boxes[times[rows]] = poses.boxes[rows]
            yield Track(id, joints, scores, boxes)

    def holding(self, tracks: list[Track]) -> Iterator[Steadied]:
        """The block's own frames, with just these tracks."""
        like = self.frames[0].poses
        shape = len(tracks), len(self.frames), like.joints.shape[1]
        joints = np.reshape([track.joints for track in tracks], (*shape, 2))
        scores = np.reshape([track.scores for track in tracks], shape)
        boxes = np.reshape([track.boxes for track in tracks], (*shape[:2], 4))
        ids, means = np.array([track.id for track in tracks], np.int64), scores.mean(axis=2)
        present = np.isfinite(joints[..., 0] if like.boxes is None else boxes).any(axis=2)
        for time in self.own:
            rows = present[:, time], time
            own = None if like.boxes is None else boxes[rows]
            poses = Poses(joints[rows], scores[rows], means[rows], own, ids[rows[0]])
            yield Steadied(poses, self.frames[time].camera)


def blocks(stream: Iterable[Steadied], clock: Clock) -> Iterator[Block]:
    """Each frame is one block's own. A margin is short only at an end of the video."""
    frames: list[Steadied] = []
    start, margin = 0, clock.frames(_MARGIN) + 1
    size = max(margin, _SHORTEST_BLOCK)
    for frame in stream:
        frames.append(frame)
        if len(frames) == start + size + margin:
            yield Block(frames, range(start, start + size))
            frames, start = frames[-2 * margin :], margin
    if frames:
        yield Block(frames, range(start, len(frames)))
