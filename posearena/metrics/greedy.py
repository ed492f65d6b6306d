"""COCO's greedy matching of poses with people, for all images at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.metrics.sides import same_owner
from posearena.structures.rows import Rows

_BOXES_PER_STEP = 2**21  # Pairs of them. All of a swarm's at once would not fit in memory.


@dataclass(frozen=True, eq=False)
class Pairs(Rows):
    """P pairs of a pose and an annotated person: (P,) rows of each, and their similarity."""

    pose: np.ndarray
    person: np.ndarray
    similarity: np.ndarray

    def by_preference(self, lowest: float) -> Self:
        """Those that reach the `lowest` threshold, by pose and then in that pose's preference."""
        pairs = self[self.similarity >= lowest]
        return pairs[np.lexsort([-pairs.person, -pairs.similarity, pairs.pose])]

    def ignored_last(self, ignored: np.ndarray) -> np.ndarray:
        """(P,) the order in which each pose asks an (N,) mask of people last."""
        return np.argsort(2 * self.pose + ignored[self.person], kind="stable")


def nearby(
    boxes: np.ndarray, image: np.ndarray, others: np.ndarray, others_image: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(P,) rows of `boxes` and (P,) of `others` that meet in one image. `others` are by image."""
    fullest = int(np.bincount(others_image).max(initial=1))
    step, parts = max(1, _BOXES_PER_STEP // fullest), [(np.zeros(0, np.int64),) * 2]
    for start in range(0, len(boxes), step):
        rows, other_rows = same_owner(image[start : start + step], others_image)
        rows += start
        for low, high in (0, 2), (1, 3):
            meet = boxes[:, low][rows] <= others[:, high][other_rows]
            meet &= boxes[:, high][rows] >= others[:, low][other_rows]
            kept = np.flatnonzero(meet)
            rows, other_rows = rows[kept], other_rows[kept]
        parts.append((rows, other_rows))
    rows, other_rows = map(np.concatenate, zip(*parts, strict=True))
    return rows, other_rows


def match_greedily(
    pairs: Pairs, thresholds: np.ndarray, count: int, ignored: np.ndarray, crowd: np.ndarray
) -> np.ndarray:
    """(T, D) the person that each of `count` poses takes at (T,) `thresholds`, or -1.

    In the order of their rows, a pose takes the most similar free person, and an `ignored` (N,)
    one only if there is no other. A `crowd` (N,) can be taken again and again.

    In each round, every pose whose first choice no earlier pose could still want takes it. That
    ends as taking turns would, in a few rounds.
    """
    pairs = pairs[pairs.ignored_last(ignored)]
    levels, reached = np.arange(len(thresholds))[:, None], pairs.similarity >= thresholds[:, None]
    # Each pose has a seat of its own in a crowd.
    seats = np.where(crowd[pairs.person], len(ignored) + np.arange(len(pairs)), pairs.person)
    persons = np.append(np.arange(len(ignored)), pairs.person)
    wishes = np.flatnonzero(reached)
    asker, seat = (
        (levels * count + pairs.pose).take(wishes),
        (seats + levels * len(persons)).take(wishes),
    )
    matches = np.full(len(thresholds) * count, -1)
    earliest = np.empty(len(thresholds) * len(persons), asker.dtype)
    taken = np.zeros(len(earliest), bool)
    while len(asker):
        earliest[seat] = len(matches)
        np.minimum.at(earliest, seat, asker)
        granted = earliest[seat] == asker
        granted[1:] &= asker[1:] != asker[:-1]
        granted = np.flatnonzero(granted)
        matches[asker[granted]], taken[seat[granted]] = persons[seat[granted] % len(persons)], True
        left = np.flatnonzero(~taken[seat] & (matches[asker] < 0))
        asker, seat = asker[left], seat[left]
    return matches.reshape(len(thresholds), count)
