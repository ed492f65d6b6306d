"""Object keypoint similarity (OKS) and COCO's greedy matching on it, for all images at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.metrics.comparison import same_owner
from posearena.structures import People
from posearena.structures.rows import Rows
from posearena.structures.similarity import joint_similarity, oks_spreads

THRESHOLDS = np.linspace(0.5, 0.95, 10)

_PAIRS_PER_STEP = 512  # Few enough that the intermediate arrays stay in the cache.
_BOXES_PER_STEP = 2**21  # Pairs of them. All of a swarm's at once would not fit in memory.


@dataclass(frozen=True, eq=False)
class Pairs(Rows):
    """P pairs of a pose and an annotated person: (P,) rows of each, and their (P,) OKS or IoU."""

    pose: np.ndarray
    person: np.ndarray
    oks: np.ndarray

    def by_preference(self) -> Self:
        """Those that reach the lowest threshold, by pose and then in that pose's preference."""
        pairs = self[self.oks >= THRESHOLDS[0]]
        return pairs[np.lexsort([-pairs.person, -pairs.oks, pairs.pose])]


def similar_pairs(
    joints: np.ndarray,
    spans: np.ndarray,
    image: np.ndarray,
    best: np.ndarray,
    people: People,
    sigmas: np.ndarray,
) -> Pairs:
    """The pairs that reach the lowest threshold, by pose and then in that pose's preference.

    Args:
        joints: (A, K, 2) pixels, with none absent.
        spans: (A, 4) their `extents`.
        image: (A,) the row of each pose's image.
        best: (D,) the rows that count. The pairs number poses by their place in it.
        people: Someone with no labelled joint stands for a zone three times the size of their
            box, and a joint's error is its distance from that zone.
        sigmas: (K,) fractions of a person's size.
    """
    labelled = people.visibility > 0
    blank: np.ndarray = ~np.any(labelled, axis=1)
    counted = (labelled | blank[:, None]).astype(float)
    sides = people.boxes[:, 2:] - people.boxes[:, :2]
    zones = people.spans
    zones[blank] = (people.boxes + np.hstack([-sides, sides]))[blank]
    areas = people.areas.clip(0) + np.spacing(1)
    spreads = oks_spreads(areas, sigmas)
    # A labelled joint is a zone of no size.
    low, high = people.joints.copy(), people.joints.copy()
    low[blank], high[blank] = (
        np.tile(ends[:, None], (len(sigmas), 1)) for ends in np.hsplit(zones[blank], 2)
    )

    # Beyond this distance from the zone no joint, and so no pose, reaches the lowest threshold.
    reach = np.sqrt(-np.log(THRESHOLDS[0]) * oks_spreads(areas, [sigmas.max()]))
    places = np.full(len(joints), -1)
    places[best] = np.arange(len(best))
    rows = np.flatnonzero(places >= 0)  # In the file's order, for the cache's sake.
    near = zones + reach * [-1, -1, 1, 1]
    among, persons = _overlapping(spans[rows], image[rows], near, people.image)
    poses = rows[among]
    sums = np.zeros(len(poses))
    for start in range(0, len(poses), _PAIRS_PER_STEP):
        step = slice(start, start + _PAIRS_PER_STEP)
        found, person = joints.take(poses[step], 0), persons[step]
        wanted = np.minimum(np.maximum(found, low.take(person, 0)), high.take(person, 0))
        closeness = joint_similarity(found, wanted, spreads.take(person, 0))
        sums[step] = np.vecdot(closeness, counted.take(person, 0))
    return Pairs(places[poses], persons, sums / counted.sum(axis=1)[persons]).by_preference()


def _overlapping(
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


def match(pairs: Pairs, count: int, ignored: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """(T, D) the person that each of `count` poses takes at each of the `THRESHOLDS`, or -1.

    In the order of their rows, a pose takes the most similar free person, and an `ignored` (N,)
    one only if there is no other. A `crowd` (N,) can be taken again and again.

    All poses ask at once, and a person keeps the earliest who has asked. Such deferred acceptance
    ends as taking turns would, in a few rounds.
    """
    pairs = pairs[np.argsort(2 * pairs.pose + ignored[pairs.person], kind="stable")]
    levels, reached = np.arange(len(THRESHOLDS))[:, None], pairs.oks >= THRESHOLDS[:, None]
    # Each pose has a seat of its own in a crowd.
    seats = np.where(crowd[pairs.person], len(ignored) + np.arange(len(pairs)), pairs.person)
    persons = np.append(np.arange(len(ignored)), pairs.person)
    wishes = np.flatnonzero(reached)
    asker, seat = (
        (levels * count + pairs.pose).take(wishes),
        (seats + levels * len(persons)).take(wishes),
    )
    holder = np.full(len(THRESHOLDS) * len(persons), len(THRESHOLDS) * count)
    while True:
        foremost = np.ones(len(asker), bool)
        foremost[1:] = asker[1:] != asker[:-1]
        asked = np.flatnonzero(foremost)
        np.minimum.at(holder, seat[asked], asker[asked])
        kept = np.flatnonzero(asker <= holder[seat])
        if len(kept) == len(asker):
            break
        asker, seat = asker[kept], seat[kept]
    matches = np.full(len(THRESHOLDS) * count, -1)
    matches[asker[asked]] = persons[seat[asked] % len(persons)]
    return matches.reshape(len(THRESHOLDS), count)
