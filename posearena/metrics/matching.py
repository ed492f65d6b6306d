"""One-to-one matching of true and predicted joints, frame by frame."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from posearena.metrics.comparison import Comparison


class Edges:
    """A comparison's hits as lists, for loops that must visit the frames in order.

    Attributes:
        true, found: The joint at each end of a hit, as one number.
        true_track, found_track: That joint's identity through time, as one number.
    """

    def __init__(self, comparison: Comparison) -> None:
        hits = comparison.hits

        def numbered(people: np.ndarray) -> list[int]:
            return (people * comparison.num_joints + hits.joint).tolist()

        self.true, self.found = numbered(hits.true), numbered(hits.found)
        self.true_track = numbered(comparison.true.tracks[hits.true])
        self.found_track = numbered(comparison.found.tracks[hits.found])
        self._units = comparison.true.unit[hits.true]

    def by_frame(self) -> Iterator[tuple[int, range]]:
        """Each unit that has hits, and their indices."""
        units, starts = np.unique(self._units, return_index=True)
        spans = pairwise([*starts.tolist(), len(self._units)])
        return ((unit, range(*span)) for unit, span in zip(units.tolist(), spans, strict=True))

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
