"""The spatio-temporal graph, built as a stream: each frame adds its nodes and its edges back."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from posearena.structures import Poses
from posearena.tracking.costs import Costs, Features
from posearena.tracking.edges import (
    MOTION_REACH,
    Edges,
    flow_edges,
    model_edges,
    motion_edges,
    spatial_edges,
)
from posearena.tracking.frame import Frame, length, only
from posearena.tracking.motion import Motion
from posearena.tracking.nodes import Nodes, nodes_of, with_ungrouped
from posearena.tracking.scale import Scale

GAPS = (1, 2, 4, 7)  # The frames back to which a joint has edges.
MIN_JOINT_SCORE = 0.25  # Of the scale's score. A joint below it gets no node.
MOST_RIVALS = 7  # Nor does one with more higher-scoring joints of its type within reach.
MOST_UNGROUPED = 32  # Candidates in a frame that belong to no pose.

# Log-odds add up only if the evidence is independent, and a node's many edges of one kind are not.
# Kinds that link every pair of a person's joints are also divided by the number of joints.
WEIGHTS = {"node": 3.0, "twins": 6.0, "motion": 1.0, "flow": 1.0, "links": 1.0}
SHARED_WEIGHTS = {"grouped": 5.0, "fragments": 4.0, "votes": 4.0}
# One sudden movement puts all of a joint's edges through time wrong together, so they repel less.
REPULSION = {"motion": 0.25, "flow": 0.25}


@dataclass(frozen=True, eq=False)
class Layer:
    """One frame's nodes, and their edges to each other and to earlier frames, by kind."""

    nodes: Nodes
    features: Features
    edges: dict[str, Edges]


def layers(frames: Iterable[Frame], costs: Costs) -> Iterator[Layer]:
    """A layer for each frame, as soon as the frame arrives."""
    scale, flow, count = Scale(), None, 0
    history: deque[Nodes] = deque(maxlen=max(GAPS))
    for time, frame in enumerate(frames):
        poses = only(frame.poses, frame.poses.joint_scores > 0)
        scale.update(poses)
        if frame.candidates is not None:
            poses = with_ungrouped(poses, frame.candidates, MOST_UNGROUPED)
        poses = _uncrowded(only(poses, poses.joint_scores > MIN_JOINT_SCORE * scale.score), scale)
        nodes, features = nodes_of(poses, scale, costs, count, time)
        recent = [history[-gap] for gap in GAPS if gap <= len(history)]
        earlier = Nodes.concatenate([nodes[:0], *recent])
        motion = Motion(earlier, nodes, time)
        nodes = replace(nodes, velocities=motion.velocities(), strays=motion.strays())
        edges = spatial_edges(nodes) | {"motion": motion_edges(earlier, nodes, motion)}
        if frame.candidates is not None:
            edges |= model_edges(nodes, frame.candidates)
        if frame.image is not None:
            from posearena.tracking.flow import Flow  # Poses from files need no OpenCV.

            flow = flow or Flow()
            last = history[-1] if history else nodes[:0]
            edges["flow"] = flow_edges(last, flow.carry(last.points, frame.image), nodes)
        history.append(nodes)
        count += len(nodes)
        yield Layer(nodes, features, edges)


def _uncrowded(poses: Poses, scale: Scale) -> Poses:
    """This bounds a node's edges, even under a model that sees joints everywhere."""
    if len(poses) <= MOST_RIVALS + 1:
        return poses
    sizes = scale.sizes(poses)
    reach = MOTION_REACH * np.maximum(sizes[:, None], sizes)[..., None]
    near = length(poses.joints[:, None] - poses.joints) < reach
    rivals = near & (poses.joint_scores > poses.joint_scores[:, None])
    return only(poses, rivals.sum(axis=1) <= MOST_RIVALS)


def node_costs(nodes: Nodes) -> np.ndarray:
    return -WEIGHTS["node"] * nodes.odds


def edge_costs(
    edges: dict[str, Edges], costs: Costs, num_joints: int
) -> tuple[np.ndarray, np.ndarray]:
    """(E, 2) node numbers and (E,) costs, of all kinds together."""
    weights = WEIGHTS | {kind: weight / num_joints for kind, weight in SHARED_WEIGHTS.items()}
    prices = []
    for kind, (_, features) in edges.items():
        odds = costs.log_odds(kind, features)
        prices.append(-weights[kind] * np.maximum(odds, REPULSION.get(kind, 1) * odds))
    return np.concatenate([of.pairs for of in edges.values()]), np.concatenate(prices)
