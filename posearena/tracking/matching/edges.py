"""The kinds of edge, and the features of each. Every length is in person sizes.

No feature names a joint, which is why one set of costs serves any skeleton.
"""

from typing import NamedTuple

import numpy as np

from posearena.structures import Candidates
from posearena.tracking.costs import Features
from posearena.tracking.frame import find, length
from posearena.tracking.matching.motion import Motion
from posearena.tracking.matching.nodes import Nodes

# How far apart two nodes may be and still get an edge.
TWIN_REACH = 2.0
FRAGMENT_REACH = 0.6
MOTION_REACH = 0.5
VOTE_REACH = 0.4

_MOST_SHARED = 0.3  # Poses with more of their joint types in common are not halves of one person.


class Edges(NamedTuple):
    """E edges of one kind: (E, 2) node numbers, and (E,) values for each feature."""

    pairs: np.ndarray
    features: Features


def _edges(one: Nodes, a: np.ndarray, other: Nodes, b: np.ndarray, **features: np.ndarray) -> Edges:
    features["odds"] = np.minimum(one.odds[a], other.odds[b])
    return Edges(np.column_stack([one.numbers[a], other.numbers[b]]), features)


def _marked(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.nonzero` of a matrix, several times faster."""
    return np.divmod(np.flatnonzero(chosen), max(chosen.shape[1], 1))


def _near(
    nodes: Nodes, points: np.ndarray, chosen: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs that (M, M) `chosen` marks whose (M, 2) `points` are within `reach`, and how far.

    That is in the larger of the two sizes, since a pose that lacks joints looks too small.
    """
    a, b = _marked(chosen)
    a, b = a[a < b], b[a < b]
    distance = length(points.take(a, 0) - points.take(b, 0)) / np.maximum(
        nodes.sizes[a], nodes.sizes[b]
    )
    near = distance < reach
    return a[near], b[near], distance[near]


def spatial_edges(nodes: Nodes) -> dict[str, Edges]:
    """What the given grouping and geometry say within one frame.

    `grouped` joints came in one pose, `fragments` in two that could be halves of one person, and
    `twins` are of one type.
    """
    a, b, distance = _near(nodes, nodes.points, nodes.owners[:, None] == nodes.owners, np.inf)
    stray, strain = (
        np.maximum(nodes.strays[a], nodes.strays[b]),
        abs(nodes.strays[a] - nodes.strays[b]),
    )
    grouped = _edges(nodes, a, nodes, b, distance=distance, stray=stray, strain=strain)

    _, firsts, pose = np.unique(nodes.owners, return_index=True, return_inverse=True)
    present = np.isfinite(nodes.poses[firsts, :, 0]).astype(np.float32)
    counts = present.sum(axis=1)
    shared = present @ present.T / np.minimum(counts[:, None], counts)
    same_type = nodes.types[:, None] == nodes.types
    halves = (shared <= _MOST_SHARED).take(pose, 1).take(pose, 0) & ~same_type
    a, b, distance = _near(nodes, nodes.points, halves, FRAGMENT_REACH)
    fragments = _edges(nodes, a, nodes, b, distance=distance, shared=shared[pose[a], pose[b]])

    a, b, distance = _near(nodes, nodes.points, same_type, TWIN_REACH)
    twins = _edges(nodes, a, nodes, b, distance=distance)
    return {"grouped": grouped, "fragments": fragments, "twins": twins}


def model_edges(nodes: Nodes, candidates: Candidates) -> dict[str, Edges]:
    """What a model's centroid votes or part affinity fields say within one frame."""
    node_of, edges = find(candidates, nodes.points, nodes.types), {}
    if candidates.votes is not None:
        votes = np.full_like(nodes.points, np.nan)
        votes[node_of[node_of >= 0]] = candidates.votes[node_of >= 0]
        a, b, apart = _near(nodes, votes, nodes.types[:, None] != nodes.types, VOTE_REACH)
        edges["votes"] = _edges(nodes, a, nodes, b, disagreement=apart)
    if candidates.links is not None and candidates.link_scores is not None:
        ends = node_of[candidates.links]
        kept = (ends >= 0).all(axis=1)
        a, b = ends[kept].T
        edges["links"] = _edges(nodes, a, nodes, b, support=candidates.link_scores[kept])
    return edges


def _successors(
    earlier: Nodes, expected: np.ndarray, nodes: Nodes
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Same-type pairs near where `earlier` is `expected` now: both indices, and the distance."""
    a, b = _marked(earlier.types[:, None] == nodes.types)
    distance = length(nodes.points.take(b, 0) - expected.take(a, 0)) / np.maximum(
        earlier.sizes[a], nodes.sizes[b]
    )
    near = distance < MOTION_REACH
    return a[near], b[near], distance[near]


def motion_edges(earlier: Nodes, nodes: Nodes, motion: Motion, tick: float) -> Edges:
    """Edges to earlier joints, which are taken to move on steadily with their poses.

    A frame lasts `tick` of those that the costs count in.
    """
    a, b, distance = _successors(earlier, earlier.points + motion.drift, nodes)
    gap = tick * (nodes.times[b] - earlier.times[a])
    pose_distance = motion.pose_distance(a, b)
    sizes = np.stack([earlier.sizes[a], nodes.sizes[b]])
    return _edges(
        earlier,
        a,
        nodes,
        b,
        gap=gap,
        distance=distance,
        speed=distance / np.sqrt(gap),
        pose_distance=pose_distance,
        pose_speed=pose_distance / np.sqrt(gap),
        size_ratio=sizes.min(axis=0) / sizes.max(axis=0),
    )


def flow_edges(earlier: Nodes, carried: np.ndarray, nodes: Nodes) -> Edges:
    """Edges to earlier joints, which optical flow has `carried` to (M, 2) pixels in this frame."""
    a, b, distance = _successors(earlier, carried, nodes)
    return _edges(earlier, a, nodes, b, distance=distance)
