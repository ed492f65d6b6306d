"""The steps of Faster R-CNN between its networks, which run on the host.

They are the same for a torch network and for an exported one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posearena.decoders.suppression import unsuppressed
from posearena.errors import require_positive

CONFIDENT = 0.5  # The score of a box that is more likely a person than not.
ALL_APART = 0.9  # Of the proposals. In an ordinary picture, most are merged or dropped.
MANY_BOXES, FEW_CONFIDENT = 200, 1 / 8
PROPOSAL_OVERLAP = 0.7  # The most, of two proposals from one level.
MAX_OVERLAP = 0.5  # Of two people's boxes.
MIN_SIDE = 0.01  # Pixels
CANDIDATES_PER_PROPOSAL = 2  # On each level.

Ranked = Callable[[list[int], int], np.ndarray]
"""For these B images, the best N of each level: (B, levels * N, 6) boxes, logits and levels."""
Corrected = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""For (R, 4) boxes in (R,) images, (R, 5) corrected ones and the chance of a person."""


class Search(NamedTuple):
    """One image's (R, 4) proposals, and the (N, 5) boxes and scores among them, best first."""

    proposals: np.ndarray
    people: np.ndarray

    def above(self, least: float) -> np.ndarray:
        return self.people[self.people[:, 4] >= least]


def proposals(ranked: Ranked, images: list[int], count: int) -> dict[int, np.ndarray]:
    """These images' (R, 4) proposals, best first: `count` of them, if there are so many."""
    found = {}
    for image, rows in zip(images, ranked(images, CANDIDATES_PER_PROPOSAL * count), strict=True):
        rows = rows[rows[:, 4] > -np.inf]
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        _, levels = np.unique(rows[:, 5], return_inverse=True)
        found[image] = rows[unsuppressed(rows, levels, PROPOSAL_OVERLAP, count), :4]
    return found


def each_corrected(corrected: Corrected, proposed: dict[int, np.ndarray]) -> list[np.ndarray]:
    """(R, 5) for each of these images' (R, 4) boxes, from one call."""
    counts = list(map(len, proposed.values()))
    boxes = np.concatenate(list(proposed.values()), dtype=np.float32)
    rows = corrected(boxes, np.repeat(list(proposed), counts))
    return np.split(rows, np.cumsum(counts[:-1], dtype=int))


@dataclass(frozen=True)
class BoxSearch:
    """Finds people. Its settings are those of `BoxHeads`."""

    proposals: int
    min_score: float
    max_people: int | None

    def __post_init__(self) -> None:
        require_positive(proposals=self.proposals)

    def __call__(
        self, ranked: Ranked, corrected: Corrected, images: int, size: tuple[int, int]
    ) -> list[Search]:
        """For so many images of this width and height.

        Where the later half of the proposals still holds someone new, more may follow. That image
        is searched again with four times as many.
        """
        count, found, unsettled = self.proposals, dict[int, Search](), list(range(images))
        while unsettled:
            proposed, unsettled = proposals(ranked, unsettled, count), []
            for n, rows in zip(proposed, each_corrected(corrected, proposed), strict=True):
                found[n] = Search(proposed[n], self._people(rows, size))
                if self.max_people is None and len(rows) == count:
                    earlier = self._people(rows[: count // 2], size)
                    if _more_may_follow(found[n].people[:, 4], earlier[:, 4], count):
                        unsettled.append(n)
            count *= 4
        return list(found.values())

    def _people(self, scored: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(N, 5) from one image's (R, 5) scored boxes."""
        rows = scored[scored[:, 4] > self.min_score]
        rows[:, :4] = rows[:, :4].clip(0, size * 2)
        rows = rows[(rows[:, 2:4] - rows[:, :2] >= MIN_SIDE).all(1)]
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        most = self.max_people or len(rows)
        return rows[unsuppressed(rows, np.zeros(len(rows), int), MAX_OVERLAP, most)]


def _more_may_follow(scores: np.ndarray, earlier: np.ndarray, proposals: int) -> bool:
    """From the scores of the people among all `proposals`, and among their `earlier` half."""
    confident = (scores >= CONFIDENT).sum()
    # Among hundreds of weak boxes, a weak model always has a few more confident false alarms.
    if not confident or (len(scores) >= MANY_BOXES and confident < FEW_CONFIDENT * len(scores)):
        # False alarms can repeat in a crowd as its people do, and rank above them all.
        return len(scores) >= ALL_APART * proposals
    return bool(confident > (earlier >= CONFIDENT).sum())
