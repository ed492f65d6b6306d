"""A single-person network's second look at the poses that an estimator has found."""

from dataclasses import replace
from typing import Any

import numpy as np

from posearena.errors import InputError
from posearena.formats.repairs.sizes import AREA_PER_BOX
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Job, Request
from posearena.inference.two_stage import TwoStageEstimator
from posearena.inference.wrappers.base import Wrapper
from posearena.structures import Poses, Skeleton
from posearena.structures.boxes import box_areas, extents
from posearena.structures.similarity import joint_similarity, oks_spreads

MIN_JOINTS = 3  # Fewer say too little about where the person's box is.
MIN_JOINT_SCORE = 0.2  # Of one that only the refiner has. A weaker one stays a guess, with score 0.
MIN_SIMILARITY = 0.1  # As in OKS. Between two places further apart there is no joint.
MAX_SCORE = 0.95
# These three were chosen on training pictures, so that a weak refiner does no harm.
LEAD = 1.2  # Of the refiner's odds over the first model's, that lets it move a joint far.
LEAST_VARIANCE = 0.5  # Of a joint with a perfect score, in squared widths of its target.
TRUST = 1 / 3  # In the refiner's precision. A softmax's peak flatters it.
BOX_MARGIN = 0.1  # Of the joints' longer extent, on every side: a body is wider than its joints.


class Refined(Wrapper):
    """`refiner` is a two-stage estimator. From now on it keeps the pose of every box."""

    __slots__ = ("refiner",)

    def __init__(self, inner: Estimator, refiner: Estimator) -> None:
        if not isinstance(single := refiner.core, TwoStageEstimator):
            raise InputError("a refiner is a single-person network, such as a TwoStage model")
        refiner.skeleton.require_shared(inner.skeleton)
        super().__init__(inner)
        self.refiner, single.max_oks = refiner, None

    @property
    def networks(self) -> list[Any]:
        return [*self.inner.networks, *self.refiner.networks]

    @property
    def useful_size(self) -> float:
        return np.inf

    def revise(self, job: Job, found: list[Detection]) -> list[Detection]:
        firsts, refiner, found = self.inner.revise(job, found), self.refiner, []
        with self.step("refine"):
            rows, boxes = zip(*(refinable(first.poses) for first in firsts), strict=True)
            scored = (np.insert(around, 4, 1, axis=1) for around in boxes)
            again = refiner.prepare(list(map(Request, (r.image for r in job.requests), scored)))
            refiner.launch(again)
            each = zip(job.requests, firsts, rows, boxes, refiner.collect(again), strict=True)
            for request, first, own, around, second in each:
                poses = second.poses.converted(refiner.skeleton, self.skeleton)
                sharper = refiner.sharpness(request, around) / self.sharpness(request, around)
                # The joints move, so a tracker could not find them among the candidates.
                poses = refined(first.poses, own, poses, sharper, self.skeleton)
                found.append(Detection(poses, None, first.boxes))
        return found


def refinable(poses: Poses) -> tuple[np.ndarray, np.ndarray]:
    """(R,) the rows of the poses that are worth a second look, and their (R, 4) boxes."""
    found = poses.joint_scores > 0
    rows = np.flatnonzero(found.sum(axis=1) >= MIN_JOINTS)
    boxes = extents(np.where(found[rows, :, None], poses.joints[rows], np.nan))
    margins = BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
    return rows, boxes + margins * [-1, -1, 1, 1]


def refined(
    poses: Poses, rows: np.ndarray, second: Poses, sharper: np.ndarray, skeleton: Skeleton
) -> Poses:
    """Average two estimates of a joint by their precision, or choose if they lie far apart.

    Args:
        second: A second estimate of each of the R `rows` of `poses`, with the box that it is from.
        sharper: (R,) the width of the first model's targets over that of the second's.
    """
    assert second.boxes is not None
    joints, scores = poses.joints.copy(), poses.joint_scores.copy()
    first, odds, other_odds = joints[rows], _odds(scores[rows]), _odds(second.joint_scores)
    weights = TRUST * sharper[:, None] ** 2 * _precision(other_odds)
    shares = weights / (weights + _precision(odds)).clip(1e-12)
    means = first + shares[..., None] * (second.joints - first)
    chosen = np.where((other_odds > LEAD * odds)[..., None], second.joints, first)
    spreads = oks_spreads(AREA_PER_BOX * box_areas(second.boxes).clip(1), skeleton.sigmas)
    near = joint_similarity(second.joints, first, spreads) >= MIN_SIMILARITY
    joints[rows] = np.where(near[..., None], means, chosen)
    # The ranking stays: completed, a fragment would pass for a second copy of a whole person.
    new = (scores[rows] == 0) & (second.joint_scores >= MIN_JOINT_SCORE)
    scores[rows] = np.where(new, second.joint_scores, scores[rows])
    return replace(poses, joints=joints, joint_scores=scores)


def _odds(scores: np.ndarray) -> np.ndarray:
    scores = scores.clip(0, MAX_SCORE)
    return scores / (1 - scores)


def _precision(odds: np.ndarray) -> np.ndarray:
    """In widths of the target. A Gaussian that an error e has blurred peaks at 1 / (1 + e²)."""
    return odds / (1 + LEAST_VARIANCE * odds)
