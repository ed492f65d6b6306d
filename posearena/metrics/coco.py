"""COCO's average precision and recall over OKS, which CrowdPose and OCHuman use too."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from hotcoco.metrics import average_precision

from posearena.formats.coco.records import box_areas
from posearena.formats.coco.results import completed
from posearena.formats.images import natural_order
from posearena.metrics import oks
from posearena.metrics.scores import Scores
from posearena.structures import Annotations, People, Poses
from posearena.structures.skeleton import GUESSED_SIGMA

POSES_PER_IMAGE = 20

AREAS = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_CROWDING = {"easy": (-np.inf, 0.2), "medium": (0.2, 0.8), "hard": (0.8, np.inf)}
_COLUMNS = {
    "coco": {"AP": "ap", "AP50": "ap50", "AP75": "ap75", "APM": "ap_medium", "APL": "ap_large"},
    "crowdpose": {"AP": "ap", "AP50": "ap50", "AP75": "ap75"}
    | {f"AP {level}": f"ap_crowd_{level}" for level in _CROWDING},
}


def score_oks(truth: Annotations, poses: list[Poses]) -> Scores:
    """Score the poses of each of the truth's images, which are on its skeleton.

    A pose's size, which matters only to the medium and large figures, is that of its box, or
    else of its joints. A figure with nobody to measure it on is NaN. Images with a crowd index
    get CrowdPose's `ap_crowd_easy`, `ap_crowd_medium` and `ap_crowd_hard` as well.
    """
    found, image, rank = pool(truth, poses)
    areas = box_areas(found.scored_boxes[:, :4])
    pairs = oks.similar_pairs(found.joints, image, truth.people, np.array(truth.skeleton.sigmas))
    ignored = ~truth.people.posed
    if truth.people.unscored is not None:
        ignored |= truth.people.unscored
    outcomes = {
        size: Outcome.judge(pairs, image, rank, areas, truth.people, ignored, AREAS[size])
        for size in ("all", "medium", "large")
    }
    metrics = summarise(outcomes)
    if (crowding := truth.images.crowd_index) is not None:
        for level, (low, high) in _CROWDING.items():
            part = outcomes["all"].within((low <= crowding) & (crowding < high))
            metrics[f"ap_crowd_{level}"] = part.precision().mean()

    metrics = {key: 100 * float(value) for key, value in metrics.items()}
    protocol = "coco" if crowding is None else "crowdpose"
    table = {column: metrics[key] for column, key in _COLUMNS[protocol].items()}
    return Scores(protocol, metrics, dict(metrics), table | {"AR": metrics["ar"]}, _notes(truth))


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
    truth: Annotations, poses: list[Poses], most: int = POSES_PER_IMAGE
) -> tuple[Poses, np.ndarray, np.ndarray]:
    """Every image's best poses by falling score, with (D,) image rows and (D,) ranks in them."""
    ids = truth.images.ids.tolist()  # Equal scores go in order of image id.
    keys = ids if truth.images.ids.dtype.kind == "i" else [natural_order(str(id)) for id in ids]
    rows = sorted(range(len(ids)), key=keys.__getitem__)
    found = Poses.concatenate([poses[row] for row in rows] or [Poses.empty(len(truth.skeleton))])
    image = np.array(rows, int).repeat([len(poses[row].scores) for row in rows])

    order = np.argsort(-found.scores, kind="stable")
    by_image = image[order].argsort(kind="stable")
    owners = image[order[by_image]]
    rank = np.empty_like(order)
    rank[by_image] = np.arange(len(order)) - owners.searchsorted(owners)
    best = order[rank < most]
    return completed(found[best]), image[best], rank[rank < most]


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
        rank: np.ndarray,
        areas: np.ndarray,
        people: People,
        ignored: np.ndarray,
        bounds: tuple[float, float],
    ) -> Self:
        """Neither the (N,) `ignored` people count, nor those whose area is out of `bounds`."""
        ignored = ignored | (people.areas != people.areas.clip(*bounds))
        matches = oks.match(pairs, rank, ignored, people.crowd)
        hit = np.append(~ignored, False)[matches]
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
        scores = -np.arange(len(self.image), dtype=float)
        levels = zip(self.hit, self.excused, strict=True)
        return np.array([average_precision(scores, h, len(self.sought), e) for h, e in levels])

    def recall(self) -> np.ndarray:
        """(T,) fractions."""
        return np.count_nonzero(self.hit, axis=1) / (len(self.sought) or np.nan)


def _notes(truth: Annotations) -> tuple[str, ...]:
    if not (guessed := truth.skeleton.guessed_sigmas):
        return ()
    return (
        f"The OKS sigma of {', '.join(guessed)} is a guess ({GUESSED_SIGMA}), and AP depends on "
        "it. Give the category a `sigmas` list to set it.",
    )
