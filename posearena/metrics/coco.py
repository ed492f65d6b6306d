"""COCO's average precision and recall over OKS, which CrowdPose and OCHuman use too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posearena.formats.results import completed
from posearena.metrics import oks
from posearena.metrics.scores import Scores
from posearena.structures import Annotations, People, Poses
from posearena.structures.boxes import box_areas, extents
from posearena.structures.rows import Split
from posearena.structures.skeleton import GUESSED_SIGMA

POSES_PER_IMAGE = 20
UNCAPPED = (
    "A picture has more than {0} labelled bodies, so all {1} are scored. `official` keeps only the "
    "best {0} of each picture, as COCO's kit does."
)
RECALLS = np.linspace(0, 1, 101)

AREAS = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_CROWDING = {"easy": (-np.inf, 0.2), "medium": (0.2, 0.8), "hard": (0.8, np.inf)}
_COLUMNS = {
    "coco": {"AP": "ap", "AP50": "ap50", "AP75": "ap75", "APM": "ap_medium", "APL": "ap_large"},
    "crowdpose": {"AP": "ap", "AP50": "ap50", "AP75": "ap75"}
    | {f"AP {level}": f"ap_crowd_{level}" for level in _CROWDING},
}


def score_oks(truth: Annotations, poses: Sequence[Poses]) -> Scores:
    """Score the poses of each of the truth's images, which are on its skeleton.

    A pose's size, which matters only to the medium and large figures, is that of its box, or
    else of its joints. A figure with nobody to measure it on is NaN. Images with a crowd index
    get CrowdPose's `ap_crowd_easy`, `ap_crowd_medium` and `ap_crowd_hard` as well.
    """
    most = pose_limit(truth)
    metrics, notes = _figures(truth, poses, most), _notes(truth)
    official = dict(metrics) if most else _figures(truth, poses, POSES_PER_IMAGE)
    protocol = "coco" if truth.images.crowd_index is None else "crowdpose"
    table = {column: metrics[key] for column, key in (_COLUMNS[protocol] | {"AR": "ar"}).items()}
    notes += () if most else (UNCAPPED.format(POSES_PER_IMAGE, "poses"),)
    return Scores(protocol, metrics, official, table, notes, uncapped=not most)


def pose_limit(truth: Annotations) -> int | None:
    """How many poses of a picture count: as many as in COCO, or all if the truth has more."""
    return limit_for(truth.people.image[truth.people.posed], POSES_PER_IMAGE)


def limit_for(images: np.ndarray, usual: int) -> int | None:
    """The kit's `usual` limit, or None if one picture has more of these (N,) labelled bodies."""
    return usual if np.bincount(images).max(initial=0) <= usual else None


def _figures(truth: Annotations, poses: Sequence[Poses], most: int | None) -> dict[str, float]:
    found, image, best = pool(truth, poses, most)
    spans, sigmas = extents(found.joints), np.array(truth.skeleton.sigmas)
    pairs = oks.similar_pairs(found.joints, spans, image, best, truth.people, sigmas)
    image, areas = image[best], box_areas(spans if found.boxes is None else found.boxes)[best]
    ignored = ~truth.people.posed
    if truth.people.unscored is not None:
        ignored |= truth.people.unscored
    outcomes = {
        size: Outcome.judge(pairs, image, areas, truth.people, ignored, AREAS[size])
        for size in ("all", "medium", "large")
    }
    metrics = summarise(outcomes)
    if (crowding := truth.images.crowd_index) is not None:
        for level, (low, high) in _CROWDING.items():
            part = outcomes["all"].within((low <= crowding) & (crowding < high))
            metrics[f"ap_crowd_{level}"] = part.precision().mean()

    return {key: 100 * float(value) for key, value in metrics.items()}


def summarise(outcomes: dict[str, "Outcome"]) -> dict[str, float]:
    """AP and AR as fractions: of `outcomes["all"]` at each threshold, and of every other size."""
    metrics: dict[str, float] = {}
    for name, measure in ("ap", Outcome.precision), ("ar", Outcome.recall):
        sizes = {size: measure(outcome) for size, outcome in outcomes.items()}
        overall = sizes.pop("all")
        metrics |= {name: overall.mean(), f"{name}50": overall[0], f"{name}75": overall[5]}
        metrics |= {f"{name}_{size}": values.mean() for size, values in sizes.items()}
    return metrics


def pool(
    truth: Annotations, poses: Sequence[Poses], most: int | None
) -> tuple[Poses, np.ndarray, np.ndarray]:
    """All A poses, their (A,) images, and the (D,) rows of each image's best, by falling score."""
    split = Split.of(poses, Poses.empty(len(truth.skeleton)))
    found, image = split.rows, split.owners
    order = np.argsort(_places(truth.images.ids)[image], kind="stable")  # This breaks ties.
    order = order[np.argsort(-found.scores[order], kind="stable")]
    if most is None:
        return completed(found), image, order
    surplus = np.flatnonzero((np.bincount(image) > most)[image[order]])
    surplus = surplus[np.argsort(image[order[surplus]], kind="stable")]
    owners = image[order[surplus]]
    best = np.delete(order, surplus[np.arange(len(owners)) - owners.searchsorted(owners) >= most])
    return completed(found), image, best


def _places(ids: np.ndarray) -> np.ndarray:
    """(I,) numbers that rise with the image ids."""
    if ids.dtype.kind == "i":
        return ids
    from posearena.formats.images import natural_order  # Its module is slow to import.

    keys = [natural_order(str(id)) for id in ids.tolist()]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


@dataclass(frozen=True)
class Outcome:
    """How D poses, by falling score, fared against the people of one size at T thresholds.

    Attributes:
        image: (D,) each pose's image.
        hit: (T, D) the pose found a person who counts.
        excused: (T, D) it is neither a hit nor a false positive.
        sought: (N,) the image of each person who counts.
    """

    image: np.ndarray
    hit: np.ndarray
    excused: np.ndarray
    sought: np.ndarray

    @classmethod
    def judge(
        cls,
        pairs: oks.Pairs,
        image: np.ndarray,
        areas: np.ndarray,
        people: People,
        ignored: np.ndarray,
        bounds: tuple[float, float],
    ) -> Self:
        """Neither the (N,) `ignored` people count, nor those whose area is out of `bounds`."""
        ignored = ignored | (people.areas != people.areas.clip(*bounds))
        matches = oks.match(pairs, len(image), ignored, people.crowd)
        hit = np.append(~ignored, False).take(matches)
        excused = ~hit & ((matches >= 0) | (areas != areas.clip(*bounds)))
        return cls(image, hit, excused, people.image[~ignored])

    def within(self, images: np.ndarray) -> Self:
        """The outcome on the images of an (I,) mask alone."""
        inside, sought = images[self.image], self.sought[images[self.sought]]
        return replace(self, hit=self.hit & inside, excused=self.excused | ~inside, sought=sought)

    def precision(self) -> np.ndarray:
        """(T,) average precision, as fractions."""
        if not len(self.sought):
            return np.full(len(self.hit), np.nan)
        recalls = np.arange(len(self.sought) + 1) / len(self.sought)
        needed = recalls.searchsorted(RECALLS).clip(1) - 1  # The hit that reaches each level.
        curves = np.zeros((len(self.hit), len(self.sought)))
        for curve, hit, counted in zip(curves, self.hit, ~self.excused, strict=True):
            places = np.flatnonzero(hit.compress(counted)) + 1
            curve[: len(places)] = np.arange(1, len(places) + 1) / places
        return np.maximum.accumulate(curves[:, ::-1], axis=1)[:, ::-1][:, needed].mean(axis=1)

    def recall(self) -> np.ndarray:
        """(T,) fractions."""
        return np.array([np.count_nonzero(hit) for hit in self.hit]) / (len(self.sought) or np.nan)


def _notes(truth: Annotations) -> tuple[str, ...]:
    if not (guessed := truth.skeleton.guessed_sigmas):
        return ()
    return (
        f"The OKS sigma of {', '.join(guessed)} is a guess ({GUESSED_SIGMA}), and AP depends on "
        "it. Give the category a `sigmas` list to set it.",
    )
