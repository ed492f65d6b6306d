"""Protocols that match whole poses as COCO does: greedily by score, at several thresholds."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posearena.formats.results import completed
from posearena.metrics.greedy import Pairs, match_greedily, nearby
from posearena.metrics.matches import Matches, Ranking
from posearena.metrics.protocol import Protocol
from posearena.metrics.scores import Scores
from posearena.metrics.sides import Side, same_owner
from posearena.structures import Annotations, Poses
from posearena.structures.boxes import box_areas, extents
from posearena.structures.rows import Split
from posearena.structures.similarity import oks_spreads

AREAS = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_UNCAPPED = (
    "A picture has more than {0} labelled bodies, so all {1} are scored. `official` keeps only the "
    "best {0} of each picture, as COCO's kit does."
)


@dataclass(frozen=True, eq=False)
class PoseMatches(Matches):
    """The matches at each of T thresholds.

    Attributes:
        poses: All A predictions, with the image of each.
        ranked: (D,) the rows of those that are scored, by falling score.
        areas: (D,) theirs, in square pixels.
        ignored: A mask of the `truth.people` who take poses, but do not count.
        uncapped: As in `Scores`.
    """

    whole_poses = True
    recall_levels = np.linspace(0, 1, 101)
    poses: Split[Poses]
    ranked: np.ndarray
    areas: np.ndarray
    ignored: np.ndarray
    pairs: Pairs
    thresholds: np.ndarray
    uncapped: bool

    @cached_property
    def true(self) -> Side:
        people = self.truth.people[~self.ignored]
        return Side.of_people(people, np.arange(len(people)), np.sqrt(people.areas.clip(0)))

    @cached_property
    def found(self) -> Side:
        """Scores alone never need this copy."""
        poses = self.poses.rows[self.ranked]
        return Side.of_poses(poses, self.found_images, np.arange(len(poses)))

    @cached_property
    def found_images(self) -> np.ndarray:
        return self.poses.owners[self.ranked]

    @cached_property
    def rankings(self) -> list[Ranking]:
        return self.of_size("all")

    def of_size(self, size: str) -> list[Ranking]:
        """The rankings if people outside these `AREAS` are ignored, as are false poses outside."""
        people, bounds = self.truth.people, AREAS[size]
        ignored = self.ignored | (people.areas != people.areas.clip(*bounds))
        # For speed, only the images in which this changes a pose's preference are matched again.
        pairs, taken = self.pairs, self._taken
        moved = pairs.pose[pairs.ignored_last(self.ignored) != pairs.ignored_last(ignored)]
        if len(moved):
            again = np.isin(self.found_images, self.found_images[moved])
            taken = np.where(again, self._match(pairs[again[pairs.pose]], ignored), taken)
        rows = np.append(np.where(ignored, -1, np.cumsum(~self.ignored) - 1), -1)
        fits, sought = self.areas == self.areas.clip(*bounds), ~ignored[~self.ignored]
        persons = rows.take(taken)
        counted = [mask.nonzero()[0] for mask in (persons >= 0) | (taken < 0) & fits]
        return [Ranking(own, persons[n].take(own), sought) for n, own in enumerate(counted)]

    @cached_property
    def _taken(self) -> np.ndarray:
        return self._match(self.pairs, self.ignored)

    def _match(self, pairs: Pairs, ignored: np.ndarray) -> np.ndarray:
        crowd = self.truth.people.crowd
        return match_greedily(pairs, self.thresholds, len(self.ranked), ignored, crowd)


class PoseProtocol(Protocol[PoseMatches]):
    """AP and average recall (AR) under a `similarity`, which is all that a subclass must give.

    Attributes:
        thresholds: (T,) the similarities at which a pose matches, rising.
        area_ranges: The `AREAS` that also get figures of their own.
    """

    uses_areas = True
    size_name = "Square root of a person's area"
    thresholds = np.linspace(0.5, 0.95, 10)
    area_ranges: tuple[str, ...] = ()

    @abstractmethod
    def similarity(
        self, truth: Annotations, poses: Poses, person: np.ndarray, pose: np.ndarray
    ) -> np.ndarray:
        """(P,) from 0 to 1, between (P,) rows of `truth.people` and (P,) rows of `poses`.

        Every joint of `poses` has a place. The people include crowds, and those with no labelled
        joint: a pose that matches one of them is ignored. NaN matches nothing.
        """

    def search_zones(self, truth: Annotations) -> np.ndarray | None:
        """For speed: (N, 4) boxes that the extent of a pose must meet to match each person."""
        return None

    def match(self, truth: Annotations, poses: Sequence[Poses]) -> PoseMatches:
        people, labelled = truth.people, np.zeros(len(truth), bool)
        labelled[truth.labelled_images] = True
        bodies = people.posed if self.uses_joints else ~people.crowd
        bodies &= labelled[people.image]
        ignored = ~bodies
        if self.uses_joints and people.unscored is not None:
            ignored |= people.unscored
        most = int(np.bincount(people.image[bodies]).max(initial=0))
        uncapped = self.max_poses is not None and most > self.max_poses

        split = Split.of(poses, Poses.empty(len(truth.skeleton)))
        found, image = completed(split.rows), split.owners
        ranked = np.argsort(_id_order(truth.images.ids)[image], kind="stable")  # This breaks ties.
        ranked = ranked[np.argsort(-found.scores[ranked], kind="stable")]
        ranked = ranked[labelled[image[ranked]]]
        if self.max_poses is not None and not uncapped:
            ranked = ranked[_among_first(image[ranked], self.max_poses)]

        spans, places = extents(found.joints), np.full(len(found), -1)
        places[ranked] = np.arange(len(ranked))
        rows = np.flatnonzero(places >= 0)  # In the file's order, for the cache's sake.
        if (zones := self.search_zones(truth)) is None:
            among, person = same_owner(image[rows], people.image)
        else:
            among, person = nearby(spans[rows], image[rows], zones, people.image)
        pose = rows[among]
        pairs = Pairs(places[pose], person, self.similarity(truth, found, person, pose))
        return PoseMatches(
            truth,
            truth.skeleton,
            np.sqrt(np.log(2) * oks_spreads(1, truth.skeleton.sigmas)),
            found.split(image, len(truth)),
            ranked,
            box_areas(spans if found.boxes is None else found.boxes)[ranked],
            ignored,
            pairs.by_preference(self.thresholds[0]),
            self.thresholds,
            uncapped,
        )

    def scores(self, matches: PoseMatches) -> Scores:
        """A figure with nobody to measure it on is NaN."""
        sized = {"all": matches.rankings} | {
            size: matches.of_size(size) for size in self.area_ranges
        }
        metrics = self.figures(matches, sized)
        official, notes = dict(metrics), self.caveats(matches.truth)
        if matches.uncapped and self.max_poses is not None:
            # Poses choose in order of score, so the best match the same without the rest.
            best = _among_first(matches.found_images, self.max_poses)
            capped = {
                size: [each.only(best[each.found]) for each in rankings]
                for size, rankings in sized.items()
            }
            official = self.figures(matches, capped)
            notes.append(_UNCAPPED.format(self.max_poses, "poses" if self.uses_joints else "boxes"))
        columns = {"AP": "ap", "AP50": "ap50", "AP75": "ap75"}
        columns |= {f"AP{size[0].upper()}": f"ap_{size}" for size in self.area_ranges} | {
            "AR": "ar"
        }
        table = {column: metrics[key] for column, key in columns.items() if key in metrics}
        return Scores(self.name, metrics, official, table, tuple(notes), uncapped=matches.uncapped)

    def figures(self, matches: PoseMatches, sized: dict[str, list[Ranking]]) -> dict[str, float]:
        """AP and AR in percent, from the rankings of `all`, then of each of `area_ranges`."""
        rankings = [each for group in sized.values() for each in group]
        figures, percents = {}, (100 * self.thresholds).round().tolist()
        usual = {n: percents.index(n) for n in (50, 75) if n in percents}
        for name, values in ("ap", matches.ap_of(rankings)), ("ar", [r.recall for r in rankings]):
            overall, *others = np.reshape(values, (len(sized), -1))
            figures[name] = overall.mean()
            figures |= {f"{name}{n}": overall[place] for n, place in usual.items()}
            figures |= {f"{name}_{self.area_ranges[n]}": own.mean() for n, own in enumerate(others)}
        return {name: float(value) for name, value in figures.items()}

    def caveats(self, truth: Annotations) -> list[str]:
        """Notes on what the similarity has to assume of this truth."""
        return []


def _among_first(images: np.ndarray, count: int) -> np.ndarray:
    """(D,) which entries are among the first `count` of their image."""
    rows = np.flatnonzero((np.bincount(images) > count)[images])
    rows = rows[np.argsort(images[rows], kind="stable")]
    kept = np.ones(len(images), bool)
    kept[rows] = np.arange(len(rows)) - images[rows].searchsorted(images[rows]) < count
    return kept


def _id_order(ids: np.ndarray) -> np.ndarray:
    """(I,) numbers that rise with the image ids."""
    if ids.dtype.kind == "i":
        return ids
    from posearena.formats.images import natural_order  # Its module is slow to import.

    keys = [natural_order(str(id)) for id in ids.tolist()]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
