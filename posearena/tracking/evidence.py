"""The kinds of edge, and the features of each. Every length is in person sizes.

No feature names a joint, which is why one set of costs serves any skeleton.
"""

from typing import NamedTuple

import numpy as np

from posearena.structures import Candidates
from posearena.tracking.costs import Features
from posearena.tracking.frame import length
from posearena.tracking.nodes import Nodes, find
from posearena.tracking.past import Past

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


def _distances(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(M, M) in the larger of the two sizes, since a pose that lacks joints looks too small."""
    return length(points[:, None] - points) / np.maximum(sizes[:, None], sizes)


def _within_frame(nodes: Nodes, chosen: np.ndarray, **features: np.ndarray) -> Edges:
    """The pairs that (M, M) `chosen` marks, with their entries of (M, M) `features`."""
    a, b = np.nonzero(np.triu(chosen, 1))
    return _edges(nodes, a, nodes, b, **{name: values[a, b] for name, values in features.items()})


def spatial_edges(nodes: Nodes) -> dict[str, Edges]:
    """What the given grouping and geometry say within one frame.

    `grouped` joints came in one pose, `fragments` in two that could be halves of one person, and
    `twins` are of one type.
    """
    distance = _distances(nodes.points, nodes.sizes)
    same_pose, same_type = (
        nodes.owners[:, None] == nodes.owners,
        nodes.types[:, None] == nodes.types,
    )
    present = np.isfinite(nodes.poses[..., 0]).astype(np.float32)
    counts = present.sum(axis=1)
    shared = present @ present.T / np.minimum(counts[:, None], counts)
    halves = (shared <= _MOST_SHARED) & (distance < FRAGMENT_REACH) & ~same_type
    stray = np.maximum(nodes.strays[:, None], nodes.strays)
    strain = abs(nodes.strays[:, None] - nodes.strays)
    return {
        "grouped": _within_frame(nodes, same_pose, distance=distance, stray=stray, strain=strain),
        "fragments": _within_frame(nodes, halves, distance=distance, shared=shared),
        "twins": _within_frame(nodes, same_type & (distance < TWIN_REACH), distance=distance),
    }


def model_edges(nodes: Nodes, candidates: Candidates) -> dict[str, Edges]:
    """What a model's centroid votes or part affinity fields say within one frame."""
    node_of, edges = find(candidates, nodes.points, nodes.types), {}
    if candidates.votes is not None:
        votes = np.full_like(nodes.points, np.nan)
        votes[node_of[node_of >= 0]] = candidates.votes[node_of >= 0]
        apart = _distances(votes, nodes.sizes)
        near = (apart < VOTE_REACH) & (nodes.types[:, None] != nodes.types)
        edges["votes"] = _within_frame(nodes, near, disagreement=apart)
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
    a, b = np.nonzero(earlier.types[:, None] == nodes.types)
    distance = length(nodes.points[b] - expected[a]) / np.maximum(earlier.sizes[a], nodes.sizes[b])
    near = distance < MOTION_REACH
    return a[near], b[near], distance[near]


def motion_edges(earlier: Nodes, nodes: Nodes, past: Past) -> Edges:
    """Edges to earlier joints, which are taken to move on steadily with their poses."""
    a, b, distance = _successors(earlier, earlier.points + past.drift, nodes)
    gap, pose_distance = nodes.times[b] - earlier.times[a], past.pose_distance(a, b)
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
