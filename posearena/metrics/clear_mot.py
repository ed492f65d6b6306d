"""CLEAR-MOT (Bernardin and Stiefelhagen, 2008), with each joint tracked on its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.metrics.edges import Edges
from posearena.metrics.sides import Hits, Side, Sides, percent

# Outweighs any sum of distances in a frame, so that the most pairs come before the nearest.
_GAIN_OF_A_PAIR = 1000


@dataclass(frozen=True, eq=False)
class Events:
    """(..., K) counts. `matches` includes the switches, and `distance` is summed over it."""

    matches: np.ndarray
    misses: np.ndarray
    false_positives: np.ndarray
    switches: np.ndarray
    distance: np.ndarray

    @property
    def labelled(self) -> np.ndarray:
        return self.matches + self.misses

    def pooled(self, joints: np.ndarray | bool = True) -> Self:
        """The joints of a mask, as one."""
        sums = (counts.sum(axis=-1, keepdims=True, where=joints) for counts in vars(self).values())
        return type(self)(*sums)

    def figures(self, worst_distance: float = 1) -> dict[str, np.ndarray]:
        """MOTP is 100 at no distance, and 0 at `worst_distance` or without a match."""
        return {
            "mota": 100
            - percent(self.misses + self.false_positives + self.switches, self.labelled),
            "motp": np.nan_to_num(100 - percent(self.distance / worst_distance, self.matches)),
            "precision": percent(self.matches, self.matches + self.false_positives),
            "recall": percent(self.matches, self.labelled),
            "misses": self.misses,
            "false_positives": self.false_positives,
            "switches": self.switches,
        }


def clear_mot(
    sides: Sides,
    memory: float = np.inf,
    weights: np.ndarray | None = None,
    gain: float = _GAIN_OF_A_PAIR,
) -> Events:
    """(K,) counts, or (B, K) were each frame there as often as (B, I) `weights` say.

    A frame's new pairs are those with the highest sum of `gain` less their distance.
    """

    def count(
        side: Side, rows: np.ndarray, joints: np.ndarray, values: np.ndarray | None = None
    ) -> np.ndarray:
        if weights is None:
            return np.bincount(joints, values, sides.num_joints)
        shape = weights.shape[1], sides.num_joints
        cells = np.ravel_multi_index((side.image[rows], joints), shape)
        return weights @ np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)

    true, found, (pairs, switches) = sides.true, sides.found, _match(sides, memory, gain)
    matches = count(true, pairs.true, pairs.joint)
    return Events(
        matches,
        misses=count(true, *true.present.nonzero()) - matches,
        false_positives=count(found, *found.present.nonzero()) - matches,
        switches=count(true, switches.true, switches.joint),
        distance=count(true, pairs.true, pairs.joint, pairs.distance),
    )


def _match(sides: Sides, memory: float, gain: float) -> tuple[Hits, Hits]:
    """The matches, frame by frame, and the switches among them.

    A pair that was made at most `memory` frames ago holds while it is in reach.
    """
    hits, edges = sides.hits, Edges(sides)
    gains = gain - hits.distance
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
    return hits[np.array(matched, np.int64)], hits[np.array(switched, np.int64)]
