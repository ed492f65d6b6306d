"""CLEAR-MOT (Bernardin and Stiefelhagen, 2008), with each joint tracked on its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.metrics.comparison import Comparison, percent
from posearena.metrics.matching import Edges

# Outweighs any sum of distances in a frame, so that the most pairs come before the nearest.
_GAIN_OF_A_PAIR = 1000


@dataclass(frozen=True, eq=False)
class Events:
    """(K,) counts. `matches` includes the switches, and `distance` is summed over it."""

    matches: np.ndarray
    misses: np.ndarray
    false_positives: np.ndarray
    switches: np.ndarray
    distance: np.ndarray

    def pooled(self, joints: np.ndarray | slice = slice(None)) -> Self:
        """These joints as one."""
        return type(self)(*(counts[joints].sum(keepdims=True) for counts in vars(self).values()))

    def figures(self, worst_distance: float = 1) -> dict[str, np.ndarray]:
        """MOTP is 100 at no distance, and 0 at `worst_distance` or without a match."""
        labelled = self.matches + self.misses
        return {
            "mota": 100 - percent(self.misses + self.false_positives + self.switches, labelled),
            "motp": np.nan_to_num(100 - percent(self.distance / worst_distance, self.matches)),
            "precision": percent(self.matches, self.matches + self.false_positives),
            "recall": percent(self.matches, labelled),
            "misses": self.misses,
            "false_positives": self.false_positives,
            "switches": self.switches,
        }


def clear_mot(comparison: Comparison, memory: float = np.inf) -> Events:
    """Match frame by frame. A pair made at most `memory` frames ago holds while it is in reach."""
    hits, edges = comparison.hits, Edges(comparison)
    gains = _GAIN_OF_A_PAIR - hits.distance
    partner: dict[int, int] = {}
    last_seen: dict[int, int] = {}
    matched, switched = [], []
    for frame, span in edges.by_frame():
        held, taken_true, taken_found, others = [], set(), set(), []
        for edge in span:
            track, found = edges.true_track[edge], edges.found[edge]
            if (
                partner.get(track) == edges.found_track[edge]
                and frame - last_seen[track] <= memory
                and found not in taken_found
            ):
                held.append(edge)
                taken_true.add(edges.true[edge])
                taken_found.add(found)
                last_seen[track] = frame
            else:
                others.append(edge)
        free = [
            edge
            for edge in others
            if edges.true[edge] not in taken_true and edges.found[edge] not in taken_found
        ]
        fresh = edges.best_matching(free, gains) if free else []
        for edge in fresh:
            track, new_partner = edges.true_track[edge], edges.found_track[edge]
            if partner.get(track, new_partner) != new_partner:
                switched.append(edge)
            partner[track], last_seen[track] = new_partner, frame
        matched += held + fresh
    pairs = hits[np.array(matched, np.int64)]
    matches = comparison.count(pairs)
    return Events(
        matches,
        misses=comparison.true.present.sum(axis=0) - matches,
        false_positives=comparison.found.present.sum(axis=0) - matches,
        switches=comparison.count(hits[switched]),
        distance=comparison.count(pairs, pairs.distance),
    )
