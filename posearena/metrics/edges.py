"""One-to-one matching of true and predicted joints, frame by frame."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from posearena.metrics.sides import Sides


class Edges:
    """The hits of two sides as lists, for loops that must visit the frames in order.

    Attributes:
        true, found: The joint at each end of a hit, as one number.
        true_track, found_track: That joint's identity through time, as one number.
    """

    def __init__(self, sides: Sides) -> None:
        hits = sides.hits

        def numbered(people: np.ndarray) -> list[int]:
            return (people * sides.num_joints + hits.joint).tolist()

        self.true, self.found = numbered(hits.true), numbered(hits.found)
        self.true_track = numbered(sides.true.tracks[hits.true])
        self.found_track = numbered(sides.found.tracks[hits.found])
        self._frames = sides.true.image[hits.true]

    def by_frame(self) -> Iterator[tuple[int, range]]:
        """Each frame that has hits, and their indices."""
        frames, starts = np.unique(self._frames, return_index=True)
        spans = pairwise([*starts.tolist(), len(self._frames)])
        return ((row, range(*span)) for row, span in zip(frames.tolist(), spans, strict=True))

    def best_matching(self, edges: Sequence[int], gains: np.ndarray) -> list[int]:
        """The edges of highest total gain that share no end. `gains` is (H,) and positive."""
        trues, founds = [self.true[e] for e in edges], [self.found[e] for e in edges]
        if len(set(trues)) == len(set(founds)) == len(edges):
            return list(edges)
        from scipy.optimize import linear_sum_assignment  # Slow to import, and AP needs none.

        true_uses, found_uses = Counter(trues), Counter(founds)
        chosen, contested = [], {}
        rows: dict[int, int] = {}
        columns: dict[int, int] = {}
        for edge, true, found in zip(edges, trues, founds, strict=True):
            if true_uses[true] == found_uses[found] == 1:
                chosen.append(edge)
            else:
                cell = rows.setdefault(true, len(rows)), columns.setdefault(found, len(columns))
                contested[cell] = edge
        matrix = np.zeros((len(rows), len(columns)))
        for cell, edge in contested.items():
            matrix[cell] = gains[edge]
        best = zip(*linear_sum_assignment(matrix, maximize=True), strict=True)
        return chosen + [contested[cell] for cell in best if cell in contested]
