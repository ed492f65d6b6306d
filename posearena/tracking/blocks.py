"""A stream of tracked poses, seen a block of frames at a time with a margin on either side."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posearena.structures import Poses
from posearena.tracking.frame import SIZE_OF_A_POINT, extent

BLOCK = 80
MARGIN = 48


@dataclass(frozen=True, eq=False)
class Track:
    """One identity through T frames: (T, K, 2) joints and (T, K) scores, as in `Poses`."""

    id: int
    joints: np.ndarray
    scores: np.ndarray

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

    frames: list[Poses]
    own: range

    def tracks(self) -> Iterator[Track]:
        poses = Poses.concatenate(self.frames)
        if poses.track_ids is None:
            return
        times = np.arange(len(self.frames)).repeat([len(frame) for frame in self.frames])
        for id in np.unique(poses.track_ids).tolist():
            rows = poses.track_ids == id
            scores = np.zeros((len(self.frames), poses.joints.shape[1]))
            joints = np.full((*scores.shape, 2), np.nan)
            joints[times[rows]], scores[times[rows]] = poses.joints[rows], poses.joint_scores[rows]
            yield Track(id, joints, scores)

    def poses(self, tracks: list[Track]) -> Iterator[Poses]:
        """The block's own frames, holding just these tracks."""
        shape = len(tracks), len(self.frames), self.frames[0].joints.shape[1]
        joints = np.reshape([track.joints for track in tracks], (*shape, 2))
        scores = np.reshape([track.scores for track in tracks], shape)
        ids = np.array([track.id for track in tracks], np.int64)
        present, means = np.isfinite(joints[..., 0]).max(axis=2), scores.mean(axis=2)
        for time in self.own:
            rows = present[:, time]
            yield Poses(joints[rows, time], scores[rows, time], means[rows, time], None, ids[rows])


def blocks(stream: Iterable[Poses]) -> Iterator[Block]:
    """Each frame is one block's own. A margin is short only at an end of the video."""
    frames: list[Poses] = []
    start = 0
    for poses in stream:
        frames.append(poses)
        if len(frames) == start + BLOCK + MARGIN:
            yield Block(frames, range(start, start + BLOCK))
            frames, start = frames[-2 * MARGIN :], MARGIN
    if frames:
        yield Block(frames, range(start, len(frames)))
