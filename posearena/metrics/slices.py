"""Labelled people, sorted into bands by how crowded, how overlapped and how large they are."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from posearena.metrics.sides import Side, same_owner
from posearena.structures.boxes import box_iou, extents

FEWEST_PEOPLE = 20
LEAST_SHARE = 0.01

# Where a band may begin. Fixed values keep the bands of different reports comparable.
_STARTS: dict[str, list[float]] = {
    "people": [2, 3, 5, 9, 13, 17, 25, 33, 49],
    "overlap": [0.01, 0.1, 0.2, 0.3, 0.5],
    "size": [8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384],
}


@dataclass(frozen=True)
class Band:
    """So many `people`, whose measure runs from `low` to `high`."""

    low: float
    high: float
    mean: float
    people: int


def bands(true: Side) -> dict[str, dict[Band, np.ndarray]]:
    """For each measure in which people differ enough, its bands with their (N,) members."""
    posed = np.any(true.present, axis=1)
    split = {name: _split(values, posed, _STARTS[name]) for name, values in measures(true).items()}
    return {name: found for name, found in split.items() if len(found) > 1}


def measures(true: Side) -> dict[str, np.ndarray]:
    """(N,) for each.

    `people` counts those of the same image. `overlap` is the highest IoU of the box around a
    person's joints with another's. `size` is the protocol's unit of distance, in pixels.
    """
    assert true.sizes is not None
    return {
        "people": np.bincount(true.image, np.any(true.present, axis=1))[true.image],
        "overlap": overlaps(true, true),
        "size": true.sizes,
    }


def overlaps(side: Side, true: Side) -> np.ndarray:
    """(N,) the highest IoU of the box around each one's joints with another labelled person's."""
    own, boxes = (np.nan_to_num(extents(each.joints)) for each in (side, true))
    one, other = same_owner(side.image, true.image)
    highest, others = np.zeros(len(side)), (one != other) | (side is not true)
    np.maximum.at(highest, one, box_iou(own[one], boxes[other]) * others)
    return highest


def _split(values: np.ndarray, posed: np.ndarray, starts: list[float]) -> dict[Band, np.ndarray]:
    """A band too small to measure on is merged with a neighbour."""
    least = max(FEWEST_PEOPLE, LEAST_SHARE * posed.sum())

    def between(low: float, high: float) -> np.ndarray:
        return posed & (low <= values) & (values < high)

    edges = [-np.inf]
    for start in starts:
        if min(between(edges[-1], start).sum(), between(start, np.inf).sum()) >= least:
            edges.append(start)
    found = {}
    for members in (between(low, high) for low, high in pairwise([*edges, np.inf])):
        own = values[members]
        found[Band(float(own.min()), float(own.max()), float(own.mean()), len(own))] = members
    return found
