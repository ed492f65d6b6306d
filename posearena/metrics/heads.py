"""Head sizes, the unit of distance in every protocol but COCO's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.errors import InputError
from posearena.formats.skeletons import HEAD, SIZE_PER_DIAGONAL
from posearena.metrics.comparison import Comparison
from posearena.structures import Annotations, Poses, Skeleton

HEAD_FACTOR = 1.33  # DeepCut's head size per neck-to-top distance, for people without a head box.
COLLAPSED_HEADS = "lets nothing hit people whose head box has no size ({})"


@dataclass(frozen=True, eq=False)
class Trial:
    """Truth and results on a protocol's skeleton, measured in head sizes.

    Attributes:
        fair: Everyone has a head size, assumed if need be.
        official: As `fair`, but the `collapsed_heads` boxes of no size are believed.
        notes: On the sizes that were assumed.
    """

    fair: Comparison
    official: Comparison
    collapsed_heads: int
    notes: list[str]

    @classmethod
    def of(
        cls, truth: Annotations, poses: Sequence[Poses], skeleton: Skeleton, head_factor: float
    ) -> Self:
        sizes, collapsed, notes = _head_sizes(truth, head_factor)
        official = fair = Comparison.of(truth, poses, skeleton, sizes)
        if not fair.true.present.any():
            raise InputError("the truth labels none of the joints that this protocol scores")
        if collapsed.any():
            official = Comparison.of(truth, poses, skeleton, sizes * ~collapsed)
        return cls(fair, official, int(collapsed.sum()), notes)

    @property
    def labelled(self) -> np.ndarray:
        """(K,) the joints that somebody in the truth has."""
        return np.any(self.fair.true.present, axis=0)


def _head_sizes(truth: Annotations, head_factor: float) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """(N,) sizes in pixels, (N,) which people's head box has no size, and notes."""
    people, notes = truth.people, []
    boxes = np.full((len(people), 4), np.nan) if people.head_boxes is None else people.head_boxes
    sizes = SIZE_PER_DIAGONAL * np.linalg.norm(boxes[:, 2:] - boxes[:, :2], axis=1)
    collapsed = (sizes == 0) & people.posed

    ends = truth.converted(HEAD).people
    lengths = np.linalg.norm(ends.joints[:, 0] - ends.joints[:, 1], axis=1)
    measured = ~(sizes > 0) & ends.visibility.all(axis=1) & (lengths > 0)
    sizes[measured] = head_factor * lengths[measured]
    if measured.any():
        notes.append(
            f"{measured.sum():,} people have no head box, so their head size is assumed to be "
            f"{head_factor:g} times the distance from neck to head top."
        )
    if (unknown := ~(sizes > 0) & people.posed).any():
        if not (sizes > 0).any():
            raise InputError(
                "this protocol measures in head sizes, but the truth has no head boxes and no "
                "'head_top' and 'head_bottom' joints; score it with the protocol 'coco'"
            )
        sizes[unknown] = np.median(sizes[sizes > 0])
        notes.append(
            f"{unknown.sum():,} people have neither a head box nor both head joints, so they are "
            "given the median head size."
        )
    return sizes, collapsed, notes
