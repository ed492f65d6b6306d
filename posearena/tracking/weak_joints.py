"""Withholding weak joints. PoseTrack's MOTA ignores scores, and charges for every wrong joint."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from posearena.metrics import protocol_named
from posearena.structures import Annotations, Poses
from posearena.tracking.frame import only

_CANDIDATES = np.linspace(0, 0.95, 20)  # Shares of the joints to withhold.


def without_weak_joints(tracked: Iterable[Poses], threshold: float) -> Iterator[Poses]:
    """One video's poses, less the joints that score under the threshold.

    A joint that was filled in goes by the score that it last had.
    """
    last: dict[int, np.ndarray] = {}
    for poses in tracked:
        if threshold and len(poses) and poses.track_ids is not None:
            ids = poses.track_ids.tolist()
            for id, scores in zip(ids, poses.joint_scores, strict=True):
                last[id] = np.where(scores > 0, scores, last.get(id, 0))
            poses = only(poses, np.array([last[id] for id in ids]) >= threshold)
        yield poses


def best_threshold(
    truth: Annotations,
    videos: Sequence[Sequence[Poses]],
    as_labelled: Callable[[Poses], Poses],
) -> float:
    """The one with the best MOTA on these tracks of the truth's sequences; the lowest, on a tie."""
    protocol, weights = protocol_named(truth.protocol), np.ones((1, len(truth)))
    scores = np.concatenate([p.joint_scores[p.joint_scores > 0] for v in videos for p in v])
    if not len(scores):
        return 0

    def mota(threshold: float) -> float:
        kept = [as_labelled(p) for video in videos for p in without_weak_joints(video, threshold)]
        return protocol.mota(protocol.match(truth, kept), weights).item()

    return max([0.0, *np.unique(np.quantile(scores, _CANDIDATES[1:]).round(3)).tolist()], key=mota)
