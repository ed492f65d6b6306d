"""Which prediction found whom. Scores, intervals, slices and kinds of error all read this."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from posearena.metrics.average_precision import average_precision, run_bounds, weigh
from posearena.metrics.sides import Side, percent, same_owner
from posearena.structures import Annotations, Skeleton
from posearena.structures.boxes import extents
from posearena.structures.means import known_mean
from posearena.structures.similarity import joint_similarity


@dataclass(frozen=True, eq=False)
class Ranking:
    """One precision-recall curve: a threshold's, or a joint's.

    Attributes:
        found: (R,) the predictions that count, by falling score.
        person: (R,) whom each one hit, or -1.
        sought: (N,) a mask of the people who count.
    """

    found: np.ndarray
    person: np.ndarray
    sought: np.ndarray

    @property
    def hit(self) -> np.ndarray:
        return self.person >= 0

    @property
    def recall(self) -> float:
        """In percent, or NaN if nobody is sought."""
        return 100 * np.count_nonzero(self.hit) / (np.count_nonzero(self.sought) or np.nan)

    def only(self, kept: np.ndarray, people: np.ndarray | bool = True) -> Self:
        """With an (R,) mask of its predictions and an (N,) mask of the people alone."""
        return type(self)(self.found[kept], self.person[kept], self.sought & people)


@dataclass(frozen=True, eq=False)
class Matches(ABC):
    """How D predicted poses fared against N labelled people, both on `skeleton`.

    Attributes:
        reach: (K,) how far off a joint may be and still count as found, in a person's `sizes`.
        whole_poses: There is one ranking of poses for each threshold, the loosest first.
            Otherwise there is one for each joint.
        recall_levels: The `levels` of `average_precision`.
    """

    whole_poses: ClassVar[bool]
    recall_levels: ClassVar[np.ndarray | None] = None
    truth: Annotations
    skeleton: Skeleton
    reach: np.ndarray

    @property
    @abstractmethod
    def true(self) -> Side: ...

    @property
    @abstractmethod
    def found(self) -> Side: ...

    @property
    @abstractmethod
    def rankings(self) -> list[Ranking]: ...

    @property
    def found_images(self) -> np.ndarray:
        """(D,) `found.image`."""
        return self.found.image

    def ap(self, weights: np.ndarray | None = None, people: np.ndarray | None = None) -> np.ndarray:
        """(B,) the mean AP of the rankings, in percent. The arguments are `Protocol.headline`'s."""
        if weights is None:
            return known_mean(self.ap_of(self._among(people))[None])
        curves, weights = [], weights.astype(np.float32)  # Exact for counts, and half the memory.
        for each in self._among(people):
            runs = weigh(self.found_images[each.found], weights, run_bounds(each.hit))
            sought = self._count(each.sought, weights)
            curves.append(average_precision(runs, sought, self.recall_levels))
        # Contiguous rows are summed in the same order as above, and so to the same last digit.
        return known_mean(np.stack(curves, axis=1))

    def ap_of(self, rankings: list[Ranking]) -> np.ndarray:
        """(C,) the AP of each, in percent."""
        bounds = [run_bounds(each.hit) for each in rankings]
        runs = np.zeros((len(rankings), max(map(len, bounds)) - 1))
        for row, own in zip(runs, bounds, strict=True):
            row[: len(own) - 1] = own[1:] - own[:-1]
        sought = np.array([np.count_nonzero(each.sought) for each in rankings])
        return average_precision(runs, sought, self.recall_levels)

    def recall(
        self, weights: np.ndarray | None = None, people: np.ndarray | None = None
    ) -> np.ndarray:
        """(B,) the percentage that is found of all that the rankings seek. PCK is this."""
        counts = [
            (self._count(each.person[each.hit], weights), self._count(each.sought, weights))
            for each in self._among(people)
        ]
        return percent(*np.sum(counts, axis=0))

    def within(self, images: np.ndarray, rankings: list[Ranking] | None = None) -> list[Ranking]:
        """These rankings, or its own, on some rows of `truth.images` alone."""
        found, people = np.isin(self.found_images, images), np.isin(self.true.image, images)
        return [each.only(found[each.found], people) for each in rankings or self.rankings]

    @property
    def partner(self) -> np.ndarray:
        """(D,) the person that each pose is matched with at the loosest threshold, or -1."""
        partner = np.full(len(self.found_images), -1)
        for each in self._loosest:
            partner[each.found[each.hit]] = each.person[each.hit]
        return partner

    @property
    def counted(self) -> np.ndarray:
        """The rows of the poses that are not ignored, as those on an unlabelled crowd are."""
        return np.unique(np.concatenate([each.found for each in self._loosest]))

    @property
    def num_sought(self) -> int:
        """How many people should be found."""
        return int(np.any([each.sought for each in self.rankings], axis=0).sum())

    def similarity(self, points: np.ndarray, person: np.ndarray) -> np.ndarray:
        """(P, K) how like (P,) people's joints (P, K, 2) points are, or 0 where one is absent.

        It is 1 on the spot and 0.5 at `reach`. Its mean over a person's labelled joints is OKS.
        """
        assert self.true.sizes is not None
        tolerance = self.true.sizes[person, None] * self.reach + np.spacing(1)
        spreads = tolerance**2 / np.log(2)
        return np.nan_to_num(joint_similarity(points, self.true.joints[person], spreads))

    @property
    def _loosest(self) -> list[Ranking]:
        return self.rankings[:1] if self.whole_poses else self.rankings

    def _count(self, people: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """(B,) how many these rows of `true` are, or this mask of them."""
        images = self.true.image[people]
        if weights is None:
            return np.array([len(images)])
        return weigh(images, weights, np.array([0, len(images)]))[:, 0].astype(float)

    def _among(self, people: np.ndarray | None) -> list[Ranking]:
        """The rankings of an (N,) mask of people, with the false poses that are nearest to them."""
        if people is None or people.all():
            return self.rankings
        chosen = np.append(people, False)
        return [
            each.only(chosen[np.where(each.hit, each.person, self._nearest[each.found])], people)
            for each in self.rankings
        ]

    @cached_property
    def _nearest(self) -> np.ndarray:
        """(D,) the person of its image whom each pose is nearest to, or -1."""
        pose, person = same_owner(self.found.image, self.true.image)
        offsets = extents(self.found.joints)[pose] - extents(self.true.joints)[person]
        closest_first = np.argsort(abs(offsets).sum(axis=1))
        poses, first = np.unique(pose[closest_first], return_index=True)
        nearest = np.full(len(self.found), -1)
        nearest[poses] = person[closest_first[first]]
        return nearest
