"""The graph of joint candidates, as a stream: each frame adds its nodes and its edges back."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from posearena.structures import Poses
from posearena.tracking.clock import USUAL_FPS, Clock
from posearena.tracking.costs import Costs, Features
from posearena.tracking.evidence.model import Evidence
from posearena.tracking.evidence.trails import Trails
from posearena.tracking.frame import length, only
from posearena.tracking.matching.edges import (
    MOTION_REACH,
    Edges,
    flow_edges,
    model_edges,
    motion_edges,
    spatial_edges,
)
from posearena.tracking.matching.hungarian import Followed
from posearena.tracking.matching.motion import Motion
from posearena.tracking.matching.nodes import Nodes, nodes_of, with_ungrouped
from posearena.tracking.matching.regrouping import regrouped
from posearena.tracking.matching.windows import Layer, gaps
from posearena.tracking.scale import Scale
from posearena.tracking.sightings import Sighting

MIN_JOINT_SCORE = 0.25  # Of the scale's score. A joint below it gets no node.
MOST_RIVALS = 7  # Nor does one with more higher-scoring joints of its type within reach.
FAINT = 0.5  # Of the scale's score. The costs know no fainter pose, so it stays whole.
MOST_UNGROUPED = 32  # Candidates in a frame that belong to no pose.

# Log-odds add up only if the evidence is independent, and a node's many edges of one kind are not.
# Kinds that link every pair of a person's joints are also divided by the number of joints.
WEIGHTS = {"node": 3.0, "twins": 6.0, "motion": 1.0, "flow": 1.0, "links": 1.0}
SHARED_WEIGHTS = {"grouped": 5.0, "fragments": 4.0, "votes": 4.0}
# One sudden movement puts all of a joint's edges through time wrong together, so they repel less.
REPULSION = {"motion": 0.25, "flow": 0.25}


@dataclass(frozen=True, eq=False)
class Joints:
    """One frame's nodes, and their edges to each other and to earlier frames, by kind."""

    nodes: Nodes
    features: Features
    edges: dict[str, Edges]


class JointGraph:
    """Takes each of one video's sightings in turn."""

    def __init__(self, costs: Costs, clock: Clock) -> None:
        self._costs, self._clock, self._gaps = costs, clock, gaps(clock)
        self._history: deque[Nodes] = deque(maxlen=max(self._gaps))
        self._count, self._camera, self._scale = 0, np.zeros(2), Scale(clock)

    def add(self, sighting: Sighting) -> Joints:
        poses, candidates, scale = sighting.poses, sighting.candidates, self._scale
        scale.update(poses)
        given = len(poses)
        if candidates is not None:
            poses = with_ungrouped(poses, candidates, MOST_UNGROUPED)
        rows = np.arange(len(poses))
        poses = replace(poses, track_ids=np.where(rows < given, rows, -1))
        clear = poses.joint_scores.sum(axis=1) > FAINT * scale.score * poses.present.sum(axis=1)
        poses = poses[clear | (rows >= given)]
        poses = _uncrowded(only(poses, poses.joint_scores > MIN_JOINT_SCORE * scale.score), scale)
        nodes, features = nodes_of(poses, scale, self._costs, self._count, sighting.time)
        recent = [self._history[-gap] for gap in self._gaps if gap <= len(self._history)]
        earlier = Nodes.concatenate([nodes[:0], *recent])
        motion = Motion(earlier, nodes, sighting.time)
        nodes = replace(nodes, velocities=motion.velocities(), strays=motion.strays())
        edges = spatial_edges(nodes)
        edges["motion"] = motion_edges(earlier, nodes, motion, max(USUAL_FPS / self._clock.fps, 1))
        if candidates is not None:
            edges |= model_edges(nodes, candidates)
        if sighting.flow and recent:
            carried = sighting.flow.carry(recent[0].points + self._camera) - sighting.camera
            edges["flow"] = flow_edges(recent[0], carried, nodes)
        self._history.append(nodes)
        self._count, self._camera = self._count + len(nodes), sighting.camera
        return Joints(nodes, features, edges)


def _uncrowded(poses: Poses, scale: Scale) -> Poses:
    """This bounds a node's edges, even under a model that sees joints everywhere."""
    if len(poses) <= MOST_RIVALS + 1:
        return poses
    sizes = scale.sizes(poses)
    reach = MOTION_REACH * np.maximum(sizes[:, None], sizes)[..., None]
    near = length(poses.joints[:, None] - poses.joints) < reach
    rivals = near & (poses.joint_scores > poses.joint_scores[:, None])
    return only(poses, rivals.sum(axis=1) <= MOST_RIVALS)


def joint_layers(followed: Iterable[Followed], evidence: Evidence, costs: Costs) -> Iterator[Layer]:
    """A layer for each frame, as soon as the frame arrives."""
    graph, reaches = JointGraph(costs, evidence.clock), gaps(evidence.clock)
    history: deque[tuple[Nodes, Trails]] = deque(maxlen=max(reaches))
    for sighting, trails in followed:
        joints = graph.add(sighting)
        nodes, odds = joints.nodes, edge_odds(joints.edges, costs)
        recent = [history[-gap] for gap in reaches[::-1] if gap <= len(history)]
        if len(odds["motion"]) and trails.views.any():
            odds["motion"] += _likeness(joints, sighting.trails, recent, evidence)
        history.append((nodes, trails))
        priced = edge_costs(joints.edges, odds, sighting.poses.joints.shape[1])
        assemble = partial(regrouped, sighting.bare(), nodes)
        yield Layer(-WEIGHTS["node"] * nodes.odds, *priced, assemble)


def _likeness(
    joints: Joints, seen: Trails, recent: list[tuple[Nodes, Trails]], evidence: Evidence
) -> np.ndarray:
    """(E,) for each edge of motion, what the looks of the poses at its ends say."""
    trails = Trails.concatenate([own for _, own in recent])
    odds = np.pad(evidence.appearance.odds(trails, seen), (0, 1))  # For joints with no pose.
    firsts = np.cumsum([0, *(len(own) for _, own in recent)])
    sources = [
        np.where(n.sources < 0, -1, n.sources + first)
        for (n, _), first in zip(recent, firsts, strict=False)
    ]
    numbers = np.concatenate([nodes.numbers for nodes, _ in recent])
    earlier, later = joints.edges["motion"].pairs.T
    now = joints.nodes.sources[later - joints.nodes.numbers[0]]
    return odds[np.concatenate(sources)[numbers.searchsorted(earlier)], now]


def edge_odds(edges: dict[str, Edges], costs: Costs) -> dict[str, np.ndarray]:
    return {kind: costs.log_odds(kind, features) for kind, (_, features) in edges.items()}


def edge_costs(
    edges: dict[str, Edges], odds: dict[str, np.ndarray], num_joints: int
) -> tuple[np.ndarray, np.ndarray]:
    """(E, 2) node numbers and (E,) costs, of all kinds together."""
    weights = WEIGHTS | {kind: weight / num_joints for kind, weight in SHARED_WEIGHTS.items()}
    prices = [-weights[k] * np.maximum(odds[k], REPULSION.get(k, 1) * odds[k]) for k in edges]
    return np.concatenate([of.pairs for of in edges.values()]), np.concatenate(prices)
