"""What a dataset's labels say of its bodies: how large they are, and which ways they face."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.formats.listed import listed_size
from posearena.structures import Annotations, People, Skeleton
from posearena.structures.boxes import diagonals, long_and_short

PICTURES = 1000  # The most that are surveyed.
SHARES = 0.1, 0.5, 0.75, 0.9


@dataclass(frozen=True)
class Survey:
    """Lengths are in longer sides of a body's picture. Tuples hold the quantiles of `SHARES`.

    Attributes:
        side: The longer side of the median body's picture, in pixels.
        size: The square root of the median body's area.
        lengths: The longer sides of the boxes.
        shapes: Their heights over their widths.
        turn: The degrees between the bodies' axes, leaving out a tenth at each end.
        axis: The two joints that give that axis, if any two do.
    """

    side: float
    size: float
    lengths: tuple[float, ...]
    shapes: tuple[float, ...]
    turn: float
    axis: tuple[str, str] | None

    @classmethod
    def of(cls, labels: Annotations) -> Self:
        """`labels` has a posed body or more."""
        rows = np.unique(labels.people.image[labels.people.posed])
        sample = labels.subset(rows[:: -(-len(rows) // PICTURES)])
        people = sample.people[sample.people.posed]
        sides = np.array([max(listed_size(sample, row)) for row in range(len(sample))])[
            people.image
        ]
        width, height = (people.boxes[:, 2:] - people.boxes[:, :2]).clip(1).T
        return cls(
            float(np.median(sides)),
            float(np.median(np.sqrt(people.areas.clip(1)) / sides)),
            tuple(np.quantile(long_and_short(people.boxes)[0].clip(1) / sides, SHARES).tolist()),
            tuple(np.quantile(height / width, SHARES).tolist()),
            *_facing(people, labels.skeleton),
        )


def _facing(people: People, skeleton: Skeleton) -> tuple[float, tuple[str, str] | None]:
    """The axis joins the joints that are most often labelled and far apart, and are not twins.

    Angles are from the vertical, to either side: facing left or right is a matter of mirroring.
    """
    joints, sizes = people.labelled_joints, diagonals(people.boxes).clip(1)[:, None]
    apart = np.zeros((len(skeleton), len(skeleton)))
    for first, row in enumerate(apart):
        row[:] = np.nansum(np.linalg.norm(joints - joints[:, first, None], axis=2) / sizes, axis=0)
    if not skeleton.unpaired:
        apart[np.arange(len(skeleton)), skeleton.mirror] = 0
    if not apart.any():
        return 0, None
    start, end = np.unravel_index(apart.argmax(), apart.shape)
    across, down = (joints[:, end] - joints[:, start]).T
    low, high = np.nanquantile(np.degrees(np.arctan2(abs(across), down)), [SHARES[0], SHARES[-1]])
    return float(high - low), (skeleton.joints[start], skeleton.joints[end])
