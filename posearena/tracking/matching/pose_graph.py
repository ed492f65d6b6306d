"""The graph of poses that came in boxes. The box says whose joints they are: each is one node."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from posearena.structures.boxes import box_iou
from posearena.tracking.evidence.model import Evidence
from posearena.tracking.evidence.trails import Trails
from posearena.tracking.matching.hungarian import Followed
from posearena.tracking.matching.windows import Layer, best_members, gaps
from posearena.tracking.sightings import Sighting

RIVALRY = 2.0  # An edge repels if its earlier pose has a better heir by more than these log-odds.
MOST_REPULSION = 10.0
# What it costs to take two boxes of one frame for one body's: this if they do not overlap, and
# nothing at this intersection over union.
APART, COPY = 30.0, 0.5


def pose_layers(followed: Iterable[Followed], evidence: Evidence) -> Iterator[Layer]:
    """A layer for each frame, as soon as the frame arrives."""
    reaches, count = gaps(evidence.clock), 0
    history: deque[tuple[np.ndarray, Trails]] = deque(maxlen=max(reaches))
    for sighting, trails in followed:
        numbers = count + np.arange(len(trails))
        recent = [(numbers[:0], trails[:0]), *(history[-g] for g in reaches if g <= len(history))]
        earlier = np.concatenate([own for own, _ in recent])
        odds = evidence.odds(Trails.concatenate([own for _, own in recent]), sighting.trails)
        best = odds.max(axis=1, keepdims=True, initial=0)
        odds = np.minimum(odds, odds - best + RIVALRY).clip(-MOST_REPULSION)
        boxes = sighting.poses.scored_boxes[:, :4]
        rivals = APART * (1 - box_iou(boxes[:, None], boxes) / COPY) / 2  # Each pair is twice.
        pairs = np.stack(np.meshgrid(numbers, np.append(earlier, numbers)), -1).reshape(-1, 2)
        costs = np.append(-odds, rivals)
        yield Layer(-sighting.weights, pairs, costs, partial(_bodies, sighting.bare()))
        history.append((numbers, trails))
        count += len(numbers)


def _bodies(sighting: Sighting, tracks: np.ndarray, prices: np.ndarray) -> Sighting:
    ids, members = best_members(tracks, np.zeros_like(tracks), prices, 1)
    return sighting.select(members[:, 0], ids)
