"""The multicut through a video of any length, one window of frames at a time.

A window's last frames are only looked at, and are solved again in the next. The frames before it
are settled: each of their tracks is contracted to one node, which no other track's may join.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posearena.structures import Poses
from posearena.tracking.costs import Costs
from posearena.tracking.graph import GAPS, Layer, edge_costs, node_costs
from posearena.tracking.nodes import Nodes
from posearena.tracking.solvers import DROPPED, Problem, Solution

LOOKAHEAD = 0.25  # Of a window.


class _Costed(NamedTuple):
    nodes: Nodes
    pairs: np.ndarray
    costs: np.ndarray


@dataclass
class Windows:
    """Partitions one video's graph with `solve`, `size` frames at a time."""

    costs: Costs
    num_joints: int
    size: int
    solve: Callable[[Problem], Solution]

    def __post_init__(self) -> None:
        # For each settled frame that edges still reach, its nodes' tracks.
        self._settled = deque([np.zeros(0, np.int64)], maxlen=max(GAPS))
        self._nodes_settled = self._tracks_opened = 0

    def __call__(self, layers: Iterable[Layer]) -> Iterator[Poses]:
        window: list[_Costed] = []
        stride = self.size - int(LOOKAHEAD * self.size)
        for layer in layers:
            if len(window) == self.size:
                yield from self._settle(window, stride)
                del window[:stride]
            costed = edge_costs(layer.edges, self.costs, self.num_joints)
            window.append(_Costed(layer.nodes, *costed))
        if window:
            yield from self._settle(window, len(window))

    def _settle(self, window: list[_Costed], frames: int) -> Iterator[Poses]:
        """Solve the window, and give out the poses of its first `frames`."""
        problem, carried = self._problem(window)
        labels = self.solve(problem).labels
        support = problem.node_costs + problem.incident(problem.edge_costs * problem.joined(labels))
        track_of = self._tracks_opened + np.arange(len(problem) + 1)
        track_of[labels[: len(carried)]], track_of[DROPPED] = carried, DROPPED
        self._tracks_opened += len(problem)
        start = len(carried)
        for nodes, _, _ in window[:frames]:
            span = slice(start, start := start + len(nodes))
            tracks = track_of[labels[span]]
            self._settled.append(tracks)
            self._nodes_settled += len(nodes)
            yield _poses(nodes, tracks, support[span], self.num_joints)

    def _problem(self, window: list[_Costed]) -> tuple[Problem, np.ndarray]:
        """The window's problem, and the tracks that its first nodes stand for."""
        past = np.concatenate(self._settled)
        carried = np.unique(past[past != DROPPED])
        prices = np.concatenate([-np.ones(len(carried)), *(node_costs(f.nodes) for f in window)])
        rows = np.concatenate(
            [
                np.where(past == DROPPED, DROPPED, carried.searchsorted(past)),
                np.arange(len(carried), len(prices)),
            ]
        )
        pairs = rows[np.concatenate([f.pairs for f in window]) - self._nodes_settled + len(past)]
        live = np.minimum(*pairs.T) != DROPPED
        pairs, costs = pairs[live], np.concatenate([f.costs for f in window])[live]
        # Tracks are kept apart by an edge that costs more than all that could draw them together.
        pull = -np.bincount(pairs.ravel(), costs.clip(max=0).repeat(2), len(prices))[: len(carried)]
        walls = np.column_stack(np.triu_indices(len(carried), 1))
        heights = pull[walls].min(axis=1) + 2
        return Problem.summed(prices, np.vstack([pairs, walls]), np.append(costs, heights)), carried


def best_members(
    clusters: np.ndarray, types: np.ndarray, prices: np.ndarray, num_joints: int
) -> tuple[np.ndarray, np.ndarray]:
    """(N,) the clusters of M nodes, and (N, K) the cheapest node of each type in each, or -1."""
    order = np.argsort(-prices)
    order = order[clusters[order] != DROPPED]
    names, people = np.unique(clusters[order], return_inverse=True)
    members = np.full((len(names), num_joints), -1)
    members[people, types[order]] = order  # The last written wins.
    return names, members


def _poses(nodes: Nodes, tracks: np.ndarray, prices: np.ndarray, num_joints: int) -> Poses:
    track_ids, members = best_members(tracks, nodes.types, prices, num_joints)
    joints = np.vstack([nodes.points, [np.nan, np.nan]])[members]
    joint_scores = np.append(nodes.scores, 0)[members]
    return Poses(joints, joint_scores, joint_scores.mean(axis=1), track_ids=track_ids)
