"""Object keypoint similarity (OKS) and COCO's greedy matching on it, for all images at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.metrics.comparison import same_owner
from posearena.structures import People
from posearena.structures.boxes import extents
from posearena.structures.rows import Rows

THRESHOLDS = np.linspace(0.5, 0.95, 10)

_PAIRS_PER_STEP = 2048  # Few enough that the intermediate arrays stay in the cache.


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
    joints: np.ndarray, image: np.ndarray, people: People, sigmas: np.ndarray
) -> Pairs:
    """The pairs that reach the lowest threshold, by pose and then in that pose's preference.

    Args:
        joints: (D, K, 2) pixels, with none absent.
        image: (D,) the row of each pose's image.
        people: Someone with no labelled joint stands for a zone three times the size of their
            box, and a joint's error is its distance from that zone.
        sigmas: (K,) fractions of a person's size.
    """
    labelled = people.visibility > 0
    blank: np.ndarray = labelled.sum(axis=1) == 0
    counted = labelled | blank[:, None]
    sides = people.boxes[:, 2:] - people.boxes[:, :2]
    zones = extents(np.where(labelled[..., None], people.joints, np.nan))
    zones[blank] = (people.boxes + np.hstack([-sides, sides]))[blank]
    spreads = 2 * (2 * sigmas) ** 2 * (people.areas.clip(0)[:, None] + np.spacing(1))

    def similarity(pose: np.ndarray, person: np.ndarray) -> np.ndarray:
        found, wanted, vague = joints.take(pose, 0), people.joints.take(person, 0), blank[person]
        zone = zones[person[vague], None]
        wanted[vague] = found[vague].clip(zone[..., :2], zone[..., 2:])
        errors = (found - wanted) ** 2
        closeness = np.exp(-(errors[..., 0] + errors[..., 1]) / spreads.take(person, 0))
        return closeness.mean(axis=1, where=counted.take(person, 0))

    # Beyond this distance from the zone no joint, and so no pose, reaches the lowest threshold.
    reach = np.sqrt(-np.log(THRESHOLDS[0]) * spreads.max(axis=1, keepdims=True))
    pose, person = _overlapping(
        extents(joints), image, zones + reach * [-1, -1, 1, 1], people.image
    )
    cuts = range(_PAIRS_PER_STEP, len(pose), _PAIRS_PER_STEP)
    oks = np.concatenate(list(map(similarity, np.split(pose, cuts), np.split(person, cuts))))
    return Pairs(pose, person, oks).by_preference()


def _overlapping(
    boxes: np.ndarray, image: np.ndarray, others: np.ndarray, others_image: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(P,) rows of `boxes` and (P,) of `others` that meet in one image. `others` are by image."""
    rows, other_rows = same_owner(image, others_image)
    for low, high in (0, 2), (1, 3):
        meet = boxes[:, low][rows] <= others[:, high][other_rows]
        meet &= boxes[:, high][rows] >= others[:, low][other_rows]
        rows, other_rows = rows[meet], other_rows[meet]
    return rows, other_rows


def match(pairs: Pairs, rank: np.ndarray, ignored: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """(T, D) the person that each pose takes at each of the `THRESHOLDS`, or -1.

    In order of `rank` (D,) within its image, a pose takes the most similar free person, and an
    `ignored` (N,) one only if there is no other. A `crowd` (N,) can be taken again and again.
    """
    pairs = pairs[np.argsort(2 * pairs.pose + ignored[pairs.person], kind="stable")]
    taken = np.zeros((len(THRESHOLDS), len(ignored)), bool)
    matches = np.full((len(THRESHOLDS), len(rank)), -1, np.int32)
    turns = rank[pairs.pose]
    for turn in np.unique(turns):  # Poses of one rank are in different images, so never compete.
        wishes = pairs[turns == turn]
        level, wish = np.nonzero((wishes.oks >= THRESHOLDS[:, None]) & ~taken[:, wishes.person])
        foremost = np.diff(level * len(rank) + wishes.pose[wish], prepend=-1) != 0
        level, wish = level[foremost], wish[foremost]
        person = wishes.person[wish]
        matches[level, wishes.pose[wish]] = person
        taken[level, person] = ~crowd[person]
    return matches
