"""Fit the tracker's costs to labelled sequences."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from posearena.errors import InputError
from posearena.structures import People
from posearena.tracking.clock import USUAL_FPS, Clock
from posearena.tracking.costs import FORMAT_VERSION, Costs, Features, default_costs
from posearena.tracking.frame import Frame, extent, length
from posearena.tracking.logistic import fit_logistic
from posearena.tracking.matching.joint_graph import JointGraph
from posearena.tracking.matching.nodes import Nodes
from posearena.tracking.sightings import sighted

# A video's frames, and each one's people on the same skeleton, or None where it is not labelled.
Labelled = tuple[Iterable[Frame], Iterable[People | None]]
Examples = tuple[Features, np.ndarray]

FEWEST_EXAMPLES = 20  # Of each answer. With fewer, a model stays as it was.
MOST_EXAMPLES = 400_000
_NOBODY, _UNKNOWN = -1, -2
_HIT_PER_HEAD_DIAGONAL = 0.3  # PoseTrack's rule.
_HIT_PER_SIZE = 0.08  # About the same, for people without a head box.


def fit_costs(
    sequences: Iterable[Labelled], start: Costs | None = None, fps: float = USUAL_FPS
) -> Costs:
    """Refit each model of `start`, or of the defaults, for which the sequences hold evidence."""
    start = start or default_costs()
    graphs = [
        _LabelledGraph(frames, truth, start, Clock.of_video(fps)) for frames, truth in sequences
    ]
    # Nodes come first, because their odds are a feature of every edge.
    costs = _refitted(start, "node", [graph.node_examples() for graph in graphs])
    for kind in sorted(start.models.keys() - {"node"}):
        costs = _refitted(costs, kind, [graph.edge_examples(kind, costs) for graph in graphs])
    if costs is start:
        raise InputError(
            f"there is nothing to fit: it takes at least {FEWEST_EXAMPLES} detected joints that "
            "match a labelled one, and as many joints or pairs that do not"
        )
    return costs


def _refitted(costs: Costs, model: str, examples: list[Examples | None]) -> Costs:
    if not (parts := [part for part in examples if part is not None]):
        return costs
    labels = np.concatenate([labels for _, labels in parts])
    if min(labels.sum(), (~labels).sum()) < FEWEST_EXAMPLES:
        return costs
    sample = np.random.default_rng(0).permutation(len(labels))[:MOST_EXAMPLES]
    features = _rows(_joined([features for features, _ in parts]), sample)
    return Costs(FORMAT_VERSION, costs.models | {model: fit_logistic(features, labels[sample])})


def _joined(parts: list[Features]) -> Features:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _rows(features: Features, rows: np.ndarray) -> Features:
    return {name: values[rows] for name, values in features.items()}


class _LabelledGraph:
    """One sequence's whole graph, and whose joint each node is."""

    def __init__(
        self, frames: Iterable[Frame], truth: Iterable[People | None], costs: Costs, clock: Clock
    ) -> None:
        graph, identities = JointGraph(costs, clock), []
        self.layers = []
        for sighting, people in zip(sighted(frames, clock, boxed=False), truth, strict=False):
            self.layers.append(layer := graph.add(sighting))
            seen = replace(layer.nodes, points=layer.nodes.points + sighting.camera)
            identities.append(_identities(seen, people))
        self.features = _joined([layer.features for layer in self.layers])
        self.identities = np.concatenate(identities)

    def node_examples(self) -> Examples:
        known = self.identities != _UNKNOWN
        return _rows(self.features, known), self.identities[known] >= 0

    def edge_examples(self, kind: str, costs: Costs) -> Examples | None:
        if not (parts := [layer.edges[kind] for layer in self.layers if kind in layer.edges]):
            return None
        pairs = np.concatenate([part.pairs for part in parts])
        features = {**_joined([part.features for part in parts])}
        features["odds"] = costs.log_odds("node", self.features)[pairs].min(axis=1)
        ends = self.identities[pairs]
        # Within a frame, an edge asks only whether two real joints are one person's: node costs
        # see to the rest. Across frames it also asks whether a joint has strayed from a real one.
        needed = 1 if kind in ("motion", "flow") else 2
        telling = ((ends >= 0).sum(axis=1) >= needed) & (ends != _UNKNOWN).all(axis=1)
        return _rows(features, telling), ends[telling, 0] == ends[telling, 1]


def _identities(nodes: Nodes, people: People | None) -> np.ndarray:
    """(M,) the track of the labelled joint that each node hits."""
    if people is None or people.track_ids is None:
        return np.full(len(nodes), _UNKNOWN)
    if not people.posed.any():
        return np.full(len(nodes), _NOBODY)
    tracks, people = people.track_ids[people.posed], people[people.posed]
    joints = people.as_poses().joints
    radii = _HIT_PER_SIZE * extent(joints)
    if people.head_boxes is not None:
        diagonals = length(people.head_boxes[:, 2:] - people.head_boxes[:, :2])
        radii = np.where(diagonals > 0, _HIT_PER_HEAD_DIAGONAL * diagonals, radii)
    misses = length(joints[:, nodes.types] - nodes.points) / radii[:, None].clip(1e-9)
    misses = np.nan_to_num(misses, nan=np.inf)
    return np.where(misses.min(axis=0) <= 1, tracks[misses.argmin(axis=0)], _NOBODY)
