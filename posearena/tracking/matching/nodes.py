"""The graph's nodes: a frame's joint candidates, with what its grouping says about each."""

from dataclasses import dataclass

import numpy as np

from posearena.structures import Candidates, Poses
from posearena.structures.means import known_mean
from posearena.structures.rows import Rows
from posearena.tracking.costs import Costs, Features
from posearena.tracking.frame import find, length
from posearena.tracking.scale import Scale


@dataclass(frozen=True, eq=False)
class Nodes(Rows):
    """M joint candidates. Lengths are in pixels.

    Attributes:
        numbers: (M,) consecutive through the video.
        times: (M,) frame numbers.
        points: (M, 2)
        types: (M,) joint indices.
        scores: (M,) as the detector gave them.
        odds: (M,) log-odds of being a real joint.
        owners: (M,) the pose that each came in, named by the number of its first node.
        sources: (M,) that pose's row in its frame, or -1 for a candidate that was in none.
        poses: (M, K, 2) the joints of that pose.
        sizes: (M,) the size of that pose.
        velocities: (M, 2) of that pose, per frame, as far as the earlier frames tell.
        strays: (M,) how far each is from its place in that pose's past, in person sizes.
    """

    numbers: np.ndarray
    times: np.ndarray
    points: np.ndarray
    types: np.ndarray
    scores: np.ndarray
    odds: np.ndarray
    owners: np.ndarray
    sources: np.ndarray
    poses: np.ndarray
    sizes: np.ndarray
    velocities: np.ndarray
    strays: np.ndarray


def nodes_of(
    poses: Poses, scale: Scale, costs: Costs, first: int, time: int
) -> tuple[Nodes, Features]:
    """A node for each joint present, numbered from `first`, and the features behind its odds.

    The poses' track ids, if any, become the `sources`.
    """
    owners, types = np.nonzero(poses.present)
    points, scores = poses.joints[owners, types], poses.joint_scores[owners, types]
    joints, sizes = poses.joints[owners], scale.sizes(poses)[owners]
    counts = poses.present.sum(axis=1)[owners]
    reaches = length(joints - points[:, None]) / sizes[:, None]
    reaches[np.arange(len(types)), types] = np.nan
    features = {
        "score": scores / scale.score,
        "pose_score": poses.joint_scores.sum(axis=1)[owners] / counts / scale.score,
        "completeness": counts / scale.joints,
        "remoteness": known_mean(reaches, 1, 0),
        "isolation": np.fmin.reduce(reaches, axis=1, initial=1),
    }
    nodes = Nodes(
        numbers=first + np.arange(len(types)),
        times=np.full(len(types), time),
        points=points,
        types=types,
        scores=scores,
        odds=costs.log_odds("node", features),
        owners=first + owners.searchsorted(owners),
        sources=np.full(len(types), -1) if poses.track_ids is None else poses.track_ids[owners],
        poses=joints,
        sizes=sizes,
        velocities=np.zeros_like(points),
        strays=np.zeros(len(types)),
    )
    return nodes, features


def with_ungrouped(poses: Poses, candidates: Candidates, most: int) -> Poses:
    """Add the `most` highest-scoring candidates that are in no pose, in order, as poses."""
    present = poses.present
    loose = np.flatnonzero(find(candidates, poses.joints[present], present.nonzero()[1]) < 0)
    loose = np.sort(loose[np.argsort(-candidates.scores[loose])[:most]])
    slots = np.arange(len(loose)), candidates.types[loose]
    joint_scores = np.zeros((len(loose), present.shape[1]))
    joints = np.full((*joint_scores.shape, 2), np.nan)
    joints[slots], joint_scores[slots] = candidates.points[loose], candidates.scores[loose]
    return Poses.concatenate([poses, Poses(joints, joint_scores, joint_scores.mean(axis=1))])
