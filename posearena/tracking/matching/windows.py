"""The multicut through a video of any length, one window of frames at a time.

A window's last frames are only looked at, and are solved again in the next. The frames before it
are settled: each of their tracks is contracted to one node, which no other track's may join.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posearena.tracking.clock import USUAL_FPS, Clock
from posearena.tracking.sightings import Sighting
from posearena.tracking.solvers import DROPPED, Problem, Solution

WINDOW = 0.8  # Seconds.
LOOKAHEAD = 0.25  # Of a window.
_GAPS = (1, 2, 4, 7)  # Frames at the usual rate.


def gaps(clock: Clock) -> list[int]:
    """The frames back to which a node has edges.

    A faster camera's reach no further, since it may film faster things. Joining bridges the rest.
    """
    return sorted({min(gap, clock.frames(gap / USUAL_FPS)) for gap in _GAPS})


class Layer(NamedTuple):
    """One frame's M nodes, and their E edges to each other and to earlier frames.

    Attributes:
        node_costs: (M,)
        pairs: (E, 2) nodes, numbered through the video.
        edge_costs: (E,)
        assemble: Makes the frame's bodies, given each node's (M,) track and (M,) price in it.
    """

    node_costs: np.ndarray
    pairs: np.ndarray
    edge_costs: np.ndarray
    assemble: Callable[[np.ndarray, np.ndarray], Sighting]


@dataclass
class Windows:
    """Partitions one video's graph with `solve`, `size` frames at a time."""

    clock: Clock
    size: int
    solve: Callable[[Problem], Solution]

    def __post_init__(self) -> None:
        # For each settled frame that edges still reach, its nodes' tracks.
        self._settled = deque([np.zeros(0, np.int64)], maxlen=max(gaps(self.clock)))
        self._nodes_settled = self._tracks_opened = 0

    def __call__(self, layers: Iterable[Layer]) -> Iterator[Sighting]:
        """A window is solved as soon as it is full, so one of a single frame never waits."""
        window: list[Layer] = []
        stride = self.size - int(LOOKAHEAD * self.size)
        for layer in layers:
            window.append(layer)
            if len(window) == self.size:
                yield from self._settle(window, stride)
                del window[:stride]
        if window:
            yield from self._settle(window, len(window))

    def _settle(self, window: list[Layer], frames: int) -> Iterator[Sighting]:
        """Solve the window, and give out the bodies of its first `frames`."""
        problem, carried = self._problem(window)
        labels = self.solve(problem).labels
        support = problem.node_costs + problem.incident(problem.edge_costs * problem.joined(labels))
        track_of = self._tracks_opened + np.arange(len(problem) + 1)
        track_of[labels[: len(carried)]], track_of[DROPPED] = carried, DROPPED
        self._tracks_opened += len(problem)
        start = len(carried)
        for layer in window[:frames]:
            span = slice(start, start := start + len(layer.node_costs))
            tracks = track_of[labels[span]]
            self._settled.append(tracks)
            self._nodes_settled += len(tracks)
            yield layer.assemble(tracks, support[span])

    def _problem(self, window: list[Layer]) -> tuple[Problem, np.ndarray]:
        """The window's problem, and the tracks that its first nodes stand for."""
        past = np.concatenate(self._settled)
        carried = np.unique(past[past != DROPPED])
        prices = np.concatenate([-np.ones(len(carried)), *(f.node_costs for f in window)])
        rows = np.concatenate(
            [
                np.where(past == DROPPED, DROPPED, carried.searchsorted(past)),
                np.arange(len(carried), len(prices)),
            ]
        )
        pairs = rows[np.concatenate([f.pairs for f in window]) - self._nodes_settled + len(past)]
        live = np.minimum(*pairs.T) != DROPPED
        pairs, costs = pairs[live], np.concatenate([f.edge_costs for f in window])[live]
        # Tracks are kept apart by an edge that costs more than all that could draw them together.
        pull = -np.bincount(pairs.ravel(), costs.clip(max=0).repeat(2), len(prices))[: len(carried)]
        walls = np.column_stack(np.triu_indices(len(carried), 1))
        heights = pull[walls].min(axis=1) + 2
        return Problem.summed(prices, np.vstack([pairs, walls]), np.append(costs, heights)), carried


def best_members(
    clusters: np.ndarray, types: np.ndarray, prices: np.ndarray, num_types: int
) -> tuple[np.ndarray, np.ndarray]:
    """(N,) the clusters of M nodes, and (N, K) the cheapest node of each type in each, or -1."""
    order = np.argsort(-prices)
    order = order[clusters[order] != DROPPED]
    names, people = np.unique(clusters[order], return_inverse=True)
    members = np.full((len(names), num_types), -1)
    members[people, types[order]] = order  # The last written wins.
    return names, members
