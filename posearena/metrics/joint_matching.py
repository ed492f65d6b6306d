"""Protocols that score joint by joint, as MPII Multi-Person does (Pishchulin et al., 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posearena.errors import InputError
from posearena.metrics.ignoring import outside
from posearena.metrics.matches import Matches, Ranking
from posearena.metrics.protocol import Protocol
from posearena.metrics.sides import Hits, Side, Sides, percent, track_numbers
from posearena.structures import Annotations, Poses, Skeleton
from posearena.structures.rows import Split


@dataclass(frozen=True, eq=False)
class JointMatches(Matches):
    """`hits` are the correct joints of the `poses` that were given, as `sides` has them."""

    whole_poses = False
    poses: Sequence[Poses]
    sides: Sides
    hits: Hits

    @property
    def true(self) -> Side:
        return self.sides.true

    @property
    def found(self) -> Side:
        return self.sides.found

    @cached_property
    def rankings(self) -> list[Ranking]:
        present, scores, sought = self.found.present, self.found.scores, self.true.present
        persons, rankings = np.full(present.shape, -1), []
        persons[self.hits.found, self.hits.joint] = self.hits.true
        for joint in range(len(self.skeleton)):
            rows = np.flatnonzero(present[:, joint])
            rows = rows[np.argsort(-scores[rows, joint], kind="stable")]
            rankings.append(Ranking(rows, persons[rows, joint], sought[:, joint]))
        return rankings

    @property
    def labelled(self) -> np.ndarray:
        """(K,) the joints that somebody in the truth has."""
        return np.any(self.true.present, axis=0)

    def joint_ap(self, rankings: list[Ranking] | None = None) -> dict[str, np.ndarray]:
        """(K,) AP, and the precision and recall of all predictions together.

        As in the kits, a joint that is never predicted scores 0, and one that is predicted but
        never labelled has an AP of NaN.
        """
        rankings = rankings or self.rankings
        correct, predicted = np.array([(each.hit.sum(), len(each.found)) for each in rankings]).T
        figures = {
            "ap": self.ap_of(rankings),
            "ap_precision": percent(correct, predicted),
            "ap_recall": np.array([each.recall for each in rankings]),
        }
        return {name: np.where(predicted > 0, values, 0) for name, values in figures.items()}


class JointProtocol(Protocol[JointMatches]):
    """Poses are paired with people, and then a joint is correct if it is within `reach`.

    Attributes:
        reach: In a person's `sizes`. It is all that a subclass must give.
        skeleton: The joints that are scored. By default, all of the truth's.
        skips_unlabelled: Frames that were never annotated, and ignore regions, do not count.
    """

    reach: float
    skeleton: Skeleton | None = None
    skips_unlabelled = True

    def sizes(self, truth: Annotations) -> np.ndarray:
        """(N,) the unit of distance for each of `truth.people`, in pixels. By default one pixel."""
        return np.ones(len(truth.people))

    def scored_part(self, side: Side, truth: Annotations) -> Side:
        """What is left to match of the truth's people, or of the predicted ones."""
        if not self.skips_unlabelled:
            return side
        return outside(side.within(truth.labelled_images), truth.ignore_regions)

    def match(self, truth: Annotations, poses: Sequence[Poses]) -> JointMatches:
        return self.match_in(self.sizes(truth), truth, poses)

    def match_in(
        self, sizes: np.ndarray, truth: Annotations, poses: Sequence[Poses]
    ) -> JointMatches:
        """`match`, with distances in these (N,) `sizes`."""
        skeleton = self.skeleton or truth.skeleton
        people = truth.converted(skeleton).people
        true = Side.of_people(people, track_numbers(truth, people.image, people.track_ids), sizes)
        true = true if people.unscored is None else true[~people.unscored]
        if not true.present.any():
            raise InputError("the truth labels none of the joints that this protocol scores")
        split = Split.of(poses, Poses.empty(len(truth.skeleton)))
        everyone, image = split.rows.converted(truth.skeleton, skeleton), split.owners
        found = Side.of_poses(everyone, image, track_numbers(truth, image, everyone.track_ids))
        sides = Sides(self.scored_part(true, truth), self.scored_part(found, truth), self.reach)
        reach = np.full(len(skeleton), self.reach)
        return JointMatches(truth, skeleton, reach, poses, sides, _paired_hits(sides))


def _paired_hits(sides: Sides) -> Hits:
    """The hits between poses that choose each other.

    A prediction chooses the true person of whose joints it hits the largest share. That person
    takes the best of those who chose it. Ties go to the earlier, and losers get no second choice.
    """
    hits, width = sides.hits, max(1, len(sides.found))
    pairs, pair_of_hit, counts = np.unique(
        hits.true * width + hits.found, return_inverse=True, return_counts=True
    )
    true, found = np.divmod(pairs, width)
    overlap = counts / sides.true.present.sum(axis=1)[true]
    best_first = np.argsort(-overlap, kind="stable")
    for chooser in found, true:
        firsts = np.unique(chooser[best_first], return_index=True)[1]
        best_first = best_first[np.sort(firsts)]
    return hits[np.isin(pair_of_hit, best_first)]
