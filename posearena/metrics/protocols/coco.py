"""COCO's AP over object keypoint similarity (OKS), which CrowdPose and OCHuman use too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from posearena.errors import InputError
from posearena.metrics.matches import Ranking
from posearena.metrics.pose_matching import PoseMatches, PoseProtocol
from posearena.metrics.scores import Scores
from posearena.structures import COCO, Annotations, People, Poses, Skeleton
from posearena.structures.similarity import joint_similarity, oks_spreads
from posearena.structures.skeleton import GUESSED_SIGMA

_PAIRS_PER_STEP = 512  # Few enough that the intermediate arrays stay in the cache.
_CROWDING = {"easy": (-np.inf, 0.2), "medium": (0.2, 0.8), "hard": (0.8, np.inf)}


class Coco(PoseProtocol):
    """A truth whose images have a crowd index gets CrowdPose's figures and table."""

    name = "coco"
    max_poses = 20
    area_ranges = "medium", "large"
    published_on: Skeleton | None = COCO

    def similarity(
        self, truth: Annotations, poses: Poses, person: np.ndarray, pose: np.ndarray
    ) -> np.ndarray:
        people = truth.people
        blank, zones = _blank_zones(people)
        counted = ((people.visibility > 0) | blank[:, None]).astype(float)
        spreads = _spreads(people, truth.skeleton.sigmas)
        corners = zones.reshape(-1, 2, 1, 2).repeat(len(truth.skeleton), 2)
        sums, zone_of = np.zeros(len(pose)), np.cumsum(blank) - 1
        for start in range(0, len(pose), _PAIRS_PER_STEP):
            step = slice(start, start + _PAIRS_PER_STEP)
            found, rows = poses.joints.take(pose[step], 0), person[step]
            wanted, zoned = people.joints.take(rows, 0), blank[rows].nonzero()[0]
            low, high = corners.take(zone_of[rows[zoned]], 0).swapaxes(0, 1)
            wanted[zoned] = np.minimum(np.maximum(found.take(zoned, 0), low), high)
            closeness = joint_similarity(found, wanted, spreads.take(rows, 0))
            sums[step] = np.vecdot(closeness, counted.take(rows, 0))
        return sums / counted.sum(axis=1)[person]

    def search_zones(self, truth: Annotations, least: float) -> np.ndarray:
        (blank, blank_zones), zones = _blank_zones(truth.people), truth.people.spans
        zones[blank] = blank_zones
        # Beyond this distance from the zone no joint, and so no pose, is so similar.
        widest = _spreads(truth.people, [max(truth.skeleton.sigmas)])
        return zones + np.sqrt(-np.log(least) * widest) * [-1, -1, 1, 1]

    def figures(self, matches: PoseMatches, sized: dict[str, list[Ranking]]) -> dict[str, float]:
        figures = super().figures(matches, sized)
        if (crowding := matches.truth.images.crowd_index) is not None:
            for level, (low, high) in _CROWDING.items():
                images = np.flatnonzero((low <= crowding) & (crowding < high))
                ap = matches.ap_of(matches.within(images, sized["all"]))
                figures[f"ap_crowd_{level}"] = float(ap.mean())
        return figures

    def scores(self, matches: PoseMatches) -> Scores:
        scores = super().scores(matches)
        if matches.truth.images.crowd_index is None:
            return scores
        table = {column: scores.table[column] for column in ("AP", "AP50", "AP75")}
        table |= {f"AP {level}": scores.metrics[f"ap_crowd_{level}"] for level in _CROWDING}
        return replace(scores, protocol=CrowdPose.name, table=table | {"AR": scores.table["AR"]})

    def scored_columns(self, people: People) -> list[np.ndarray]:
        """OKS reads neither whether a joint is hidden, nor the box of a person who has joints."""
        boxes = people.boxes * ~people.visibility.any(axis=1, keepdims=True)
        read = replace(people, visibility=people.visibility > 0, boxes=boxes, head_boxes=None)
        return super().scored_columns(read)

    def caveats(self, truth: Annotations) -> list[str]:
        if not (guessed := truth.skeleton.guessed_sigmas):
            return []
        return [
            f"The OKS sigma of {', '.join(guessed)} is a guess ({GUESSED_SIGMA}), and AP depends "
            "on it. To set it, give `sigmas` in a COCO category, or under the key `posearena`."
        ]


class CrowdPose(Coco):
    name = "crowdpose"
    published_on = None

    def match(self, truth: Annotations, poses: Sequence[Poses]) -> PoseMatches:
        if truth.images.crowd_index is None:
            raise InputError("the protocol 'crowdpose' needs a `crowdIndex` on every image")
        return super().match(truth, poses)


def _blank_zones(people: People) -> tuple[np.ndarray, np.ndarray]:
    """An (N,) mask of those with no labelled joint, and (B, 4) boxes three times their size.

    Against such a person, a joint's error is its distance from that zone.
    """
    blank = ~np.any(people.visibility, axis=1)
    boxes = people.boxes[blank]
    sides = boxes[:, 2:] - boxes[:, :2]
    return blank, boxes + np.hstack([-sides, sides])


def _spreads(people: People, sigmas: Sequence[float]) -> np.ndarray:
    return oks_spreads(people.areas.clip(0) + np.spacing(1), sigmas)
