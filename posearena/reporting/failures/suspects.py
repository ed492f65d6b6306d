"""Likely wrong labels: where all models agree with each other, and not with the label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.benchmarks.bodies import Bodies
from posearena.metrics.error_kinds import FOUND
from posearena.metrics.sides import Side, same_owner
from posearena.metrics.slices import overlaps
from posearena.structures.boxes import box_iou, extents, long_and_short

AGREED_JOINT = 0.5  # Of a joint's reach: how far from the models' mean each may put it.
AGREED_POSE = 0.1  # Of a pose's size: the mean distance to another model's joints.
APART = 0.3  # The IoU with a labelled body from which a false pose may be a second try at it.


@dataclass(frozen=True, eq=False)
class Suspects:
    """Of N labelled bodies and M models.

    Attributes:
        joints: (N, K) a mask of the labels that every model puts in the same other place.
        unlabelled: (G, M) rows of each model's false poses that are one body, the likeliest first.
    """

    joints: np.ndarray
    unlabelled: np.ndarray

    @classmethod
    def of(cls, bodies: Bodies, thresholds: Mapping[str, float]) -> Self:
        """A false pose counts from its model's threshold up."""
        models = bodies.models.values()
        assert bodies.true.sizes is not None
        joints = np.array([own.joints for own in models])
        spread = np.linalg.norm(joints - joints.mean(axis=0), axis=3).max(axis=0)
        agreed = spread <= AGREED_JOINT * bodies.true.sizes[:, None] * bodies.reach
        against = np.all([own.similarity < FOUND for own in models], axis=0)
        return cls(agreed & against, _unlabelled(bodies, thresholds))

    @classmethod
    def none(cls, bodies: Bodies) -> Self:
        return cls(np.zeros_like(bodies.true.present), np.zeros((0, len(bodies.models)), int))


def _unlabelled(bodies: Bodies, thresholds: Mapping[str, float]) -> np.ndarray:
    sides = [own.false for own in bodies.models.values()]
    columns: list[np.ndarray] = []
    for name, side in zip(bodies.models, sides, strict=True):
        assert side.pose_scores is not None
        rows = np.flatnonzero(side.pose_scores >= thresholds[name])
        if not columns:
            rows = rows[overlaps(side[rows], bodies.true) < APART]
            columns = [rows[np.argsort(-side.pose_scores[rows], kind="stable")]]
            continue
        rows = rows[np.argsort(side.image[rows], kind="stable")]
        kept, partner = _alike(sides[0][columns[0]], side[rows])
        columns = [*(column[kept] for column in columns), rows[partner]]
    return np.column_stack(columns)


def _alike(first: Side, second: Side) -> tuple[np.ndarray, np.ndarray]:
    """Rising rows of `first`, and for each a different row of `second` that is the same pose."""
    one, other = same_owner(first.image, second.image)
    boxes = extents(first.joints)
    near = box_iou(boxes[one], extents(second.joints)[other]) >= APART
    one, other = one[near], other[near]
    distances = np.linalg.norm(first.joints[one] - second.joints[other], axis=2)
    allowed = AGREED_POSE * long_and_short(boxes)[0][one] * np.isfinite(distances).sum(axis=1)
    pairs = np.flatnonzero(np.nansum(distances, axis=1) < allowed)
    for rows in other, one:
        pairs = pairs[np.unique(rows[pairs], return_index=True)[1]]
    return one[pairs], other[pairs]
