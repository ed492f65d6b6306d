"""A protocol's verdict on every prediction, from which its figure can be taken again and again.

The scorers return totals. Intervals, slices and error kinds need the matches behind them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posearena.compiling import compiled
from posearena.formats.regions import best_joints
from posearena.formats.skeletons import MPII_SCORED, POSETRACK17, WAF
from posearena.metrics import OKS_PROTOCOLS, coco, oks, videos
from posearena.metrics.comparison import Comparison, Hits, Side, percent, same_owner
from posearena.metrics.heads import HEAD_FACTOR, Trial
from posearena.metrics.joint_ap import paired_hits
from posearena.structures import Annotations, Poses, Skeleton
from posearena.structures.boxes import extents
from posearena.structures.similarity import joint_similarity, oks_spreads

_SKELETONS = {"posetrack": POSETRACK17, "posetrack21": POSETRACK17, "waf": WAF}


@dataclass(frozen=True, eq=False)
class Ranking:
    """One precision-recall curve: an OKS threshold's, or a joint's.

    Attributes:
        found: (R,) the predictions that count, by falling score.
        person: (R,) whom each one hit, or -1.
        sought: (N,) the people who count.
    """

    found: np.ndarray
    person: np.ndarray
    sought: np.ndarray


@dataclass(frozen=True, eq=False)
class Verdicts:
    """How D predicted poses fared against N labelled people, both on `skeleton`.

    Attributes:
        reach: (K,) how far off a joint may be and still count as found, in a person's `sizes`.
        partner: (D,) the person that each pose is matched with at the loosest threshold, or -1.
    """

    protocol: str
    skeleton: Skeleton
    true: Side
    found: Side
    reach: np.ndarray
    partner: np.ndarray
    rankings: list[Ranking]

    @property
    def value(self) -> float:
        """The figure on the data as it is."""
        images = 1 + np.concatenate([self.true.unit, self.found.unit]).max(initial=0)
        return float(self.figure(np.ones((1, images)))[0])

    def figure(self, weights: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        """(B,) AP or PCKh in percent, were each image there as often as (B, I) `weights` say.

        With an (N,) mask of `people`, only they count, and the false poses nearest to them.
        """
        people = np.ones(len(self.true), bool) if people is None else people
        charged = np.append(people, people.all())[self._nearest]
        levels = coco.RECALLS if self.protocol in OKS_PROTOCOLS else coco.RECALLS[:0]

        def weight_of(rows: np.ndarray) -> np.ndarray:
            return weights @ np.bincount(self.true.unit[rows], minlength=weights.shape[1])

        earned, possible = np.zeros((2, len(weights)))
        for ranking in self.rankings:
            sought, hit = weight_of(ranking.sought & people), ranking.person >= 0
            kept = np.where(hit, people[ranking.person], charged[ranking.found])
            if self.protocol == "pckh":
                earned += weight_of(ranking.person[hit & kept])
                possible += sought
            else:
                images = self.found.unit[ranking.found[kept]]
                earned += _average_precision(weights, images, hit[kept], sought, levels)
                possible += sought > 0
        return percent(earned, possible)

    def similarity(self, points: np.ndarray, person: np.ndarray) -> np.ndarray:
        """(P, K) how like (P,) people's joints (P, K, 2) points are, or 0 where one is absent.

        It is 1 on the spot and 0.5 at `reach`. Its mean over a person's labelled joints is OKS.
        """
        assert self.true.sizes is not None
        tolerance = self.true.sizes[person, None] * self.reach + np.spacing(1)
        spreads = tolerance**2 / np.log(2)
        return np.nan_to_num(joint_similarity(points, self.true.joints[person], spreads))

    @cached_property
    def _nearest(self) -> np.ndarray:
        """(D,) the person of its image whom each pose is nearest to, or -1."""
        pose, person = same_owner(self.found.unit, self.true.unit)
        offsets = extents(self.found.joints)[pose] - extents(self.true.joints)[person]
        closest_first = np.argsort(abs(offsets).sum(axis=1))
        poses, first = np.unique(pose[closest_first], return_index=True)
        nearest = np.full(len(self.found), -1)
        nearest[poses] = person[closest_first[first]]
        return nearest


def judge(truth: Annotations, poses: Sequence[Poses]) -> Verdicts:
    """Match each image's poses as the truth's protocol does for `Scores.metrics`."""
    return (_by_oks if truth.protocol in OKS_PROTOCOLS else _by_head_size)(truth, poses)


def _by_oks(truth: Annotations, poses: Sequence[Poses]) -> Verdicts:
    everyone, sigmas = truth.people, np.array(truth.skeleton.sigmas)
    counts = everyone.posed if everyone.unscored is None else everyone.posed & ~everyone.unscored
    found, image, best = coco.pool(truth, poses, coco.pose_limit(truth))
    pairs = oks.similar_pairs(found.joints, extents(found.joints), image, best, everyone, sigmas)
    found, image = found[best], image[best]
    matches = oks.match(pairs, len(found), ~counts, everyone.crowd)
    persons = np.append(np.where(counts, counts.cumsum() - 1, -1), -1)[matches]
    rankings = [
        Ranking(np.flatnonzero(counted), person[counted], np.ones(counts.sum(), bool))
        for person, counted in zip(persons, (persons >= 0) | (matches < 0), strict=True)
    ]
    people = everyone[counts]
    joints, sizes = people.as_poses().joints, np.sqrt(people.areas.clip(0))
    true = Side(people.image, joints, (people.visibility == 2) * 1.0, np.arange(len(people)), sizes)
    predicted = Side(
        image, found.joints, found.joint_scores, np.arange(len(found)), None, found.scores
    )
    reach = np.sqrt(np.log(2) * oks_spreads(1, sigmas))
    return Verdicts(truth.protocol, truth.skeleton, true, predicted, reach, persons[0], rankings)


def _by_head_size(truth: Annotations, poses: Sequence[Poses]) -> Verdicts:
    skeleton = _SKELETONS.get(truth.protocol, MPII_SCORED)
    sides, hits = _paired(truth, poses, skeleton)
    true, found = sides.true, sides.found
    persons, partner = np.full(found.present.shape, -1), np.full(len(found), -1)
    persons[hits.found, hits.joint] = partner[hits.found] = hits.true
    rankings = []
    for joint, (present, sought) in enumerate(zip(found.present.T, true.present.T, strict=True)):
        rows = np.flatnonzero(present)[np.argsort(-found.scores[present, joint], kind="stable")]
        rankings.append(Ranking(rows, persons[rows, joint], sought))
    reach = np.full(len(skeleton), sides.reach)
    return Verdicts(truth.protocol, skeleton, true, found, reach, partner, rankings)


def _paired(
    truth: Annotations, poses: Sequence[Poses], skeleton: Skeleton
) -> tuple[Comparison, Hits]:
    """What the protocol leaves of both sides, and the hits between the poses that it pairs."""
    if truth.protocol == "pckh":
        best = best_joints(poses, len(truth.skeleton))[:, None]
        poses = [Poses(joints, np.ones(joints.shape[:2]), np.ones(1)) for joints in best]
    trial = Trial.of(truth, poses, skeleton, HEAD_FACTOR)
    if truth.protocol == "posetrack21":
        trial = videos.with_positive_joints(trial)
    if truth.protocol.startswith("posetrack"):
        trial = videos.on_labelled_frames(trial, truth)
    if truth.protocol == "posetrack-cvpr17":
        excused = videos.Excused(replace(trial.fair, reach=videos.CVPR17_REACH))
        return excused.visible, excused.hits
    return trial.fair, paired_hits(trial.fair)


@compiled
def _average_precision(
    weights: np.ndarray, images: np.ndarray, hit: np.ndarray, sought: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """(B,) the area under one ranking's curve, or its mean height at the recall `levels`."""
    areas, hits = np.zeros(len(weights)), np.flatnonzero(hit)
    precision, recall = np.zeros(len(hits) + 1), np.zeros(len(hits) + 1)
    for sample in np.flatnonzero(sought):
        times, seen, correct, start = weights[sample], 0, 0, 0
        for n, stop in enumerate(hits):
            for prediction in range(start, stop + 1):
                seen += int(times[images[prediction]])
            correct, start = correct + int(times[images[stop]]), int(stop) + 1
            precision[n], recall[n + 1] = correct / max(seen, 1), correct / sought[sample]
        for n in range(len(hits) - 1, -1, -1):
            precision[n] = max(precision[n], precision[n + 1])
        if len(levels):
            areas[sample] = precision[np.searchsorted(recall[1:], levels)].mean()
        else:
            areas[sample] = (precision[:-1] * np.diff(recall)).sum()
    return areas
