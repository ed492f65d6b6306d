"""Protocols that match whole poses as COCO does: greedily by score, at several thresholds."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posearena.formats.results import completed
from posearena.metrics.clear_mot import clear_mot
from posearena.metrics.greedy import Pairs, match_greedily, nearby
from posearena.metrics.matches import Matches, Ranking
from posearena.metrics.pose_tracks import LEAST_SIMILARITY, PoseSides, pose_sides, tracking_figures
from posearena.metrics.protocol import Protocol
from posearena.metrics.scores import Scores
from posearena.metrics.sides import Side, have_identities, same_owner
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

    Where the labels and the poses have identities, it scores the tracking of whole poses too.

    Attributes:
        thresholds: (T,) the similarities at which a pose matches, rising.
        area_ranges: The `AREAS` that also get figures of their own.
    """

    uses_areas = True
    tracks = True
    size_name = "Square root of a body's area"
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

    def search_zones(self, truth: Annotations, least: float) -> np.ndarray | None:
        """For speed: (N, 4) boxes that a pose's extent must meet to be so similar to each one."""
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
        found_by_image = found.split(image, len(truth))
        rows = np.flatnonzero(places >= 0)  # In the file's order, for the cache's sake.
        pairs = self._pairs(truth, found_by_image, spans, rows, self.thresholds[0])
        pairs = replace(pairs, pose=places[pairs.pose])
        return PoseMatches(
            truth,
            truth.skeleton,
            np.sqrt(np.log(2) * oks_spreads(1, truth.skeleton.sigmas)),
            found_by_image,
            ranked,
            box_areas(spans if found.boxes is None else found.boxes)[ranked],
            ignored,
            pairs.by_preference(self.thresholds[0]),
            self.thresholds,
            uncapped,
        )

    def _pairs(
        self,
        truth: Annotations,
        poses: Split[Poses],
        spans: np.ndarray,
        rows: np.ndarray,
        least: float,
    ) -> Pairs:
        """All that are so similar, and some more, of these rows of the poses with (A, 4) spans."""
        image, people = poses.owners[rows], truth.people
        if (zones := self.search_zones(truth, least)) is None:
            among, person = same_owner(image, people.image)
        else:
            among, person = nearby(spans[rows], image, zones, people.image)
        pose = rows[among]
        return Pairs(pose, person, self.similarity(truth, poses.rows, person, pose))

    def _tracked(self, matches: PoseMatches) -> PoseSides:
        truth, poses = matches.truth, matches.poses
        spans, rows = extents(poses.rows.joints), np.arange(len(poses.rows))
        pairs = self._pairs(truth, poses, spans, rows, LEAST_SIMILARITY)
        return pose_sides(truth, poses, pairs.by_preference(LEAST_SIMILARITY), matches.ignored)

    def mota(self, matches: PoseMatches, weights: np.ndarray) -> np.ndarray:
        return clear_mot(self._tracked(matches), weights=weights).figures()["mota"][:, 0]

    def tracking(self, matches: PoseMatches) -> tuple[dict[str, float], list[str]]:
        """No figures unless both sides have identities, and a note if the results' are flawed."""
        truth, poses = matches.truth, matches.poses.rows
        if truth.images.sequences is None or poses.track_ids is None:
            return {}, []
        sides = self._tracked(matches)
        tracked, notes = have_identities(truth, [poses], sides.found)
        return tracking_figures(sides) if tracked else {}, notes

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
        tracking, flaws = self.tracking(matches)
        metrics, official, notes = metrics | tracking, official | tracking, notes + flaws
        columns = {"AP": "ap", "AP50": "ap50", "AP75": "ap75"}
        columns |= {f"AP{size[0].upper()}": f"ap_{size}" for size in self.area_ranges}
        columns |= {name.upper(): name for name in ("ar", "mota", "hota")}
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
