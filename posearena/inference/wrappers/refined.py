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
CLEAR_SHARE = 0.55  # Of the weight, that lets the refiner overrule the first model.
MAX_SCORE = 0.95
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
            rows, boxes = zip(*(refinable(each.poses) for each in firsts), strict=True)
            scored = (np.insert(each, 4, 1, axis=1) for each in boxes)
            again = refiner.prepare(list(map(Request, (r.image for r in job.requests), scored)))
            refiner.launch(again)
            for first, own, second in zip(firsts, rows, refiner.collect(again), strict=True):
                poses = second.poses.converted(refiner.skeleton, self.skeleton)
                # The joints move, so a tracker could not find them among the candidates.
                poses = refined(first.poses, own, poses, self.skeleton)
                found.append(Detection(poses, None, first.boxes))
        return found


def refinable(poses: Poses) -> tuple[np.ndarray, np.ndarray]:
    """(R,) the rows of the poses that are worth a second look, and their (R, 4) boxes."""
    found = poses.joint_scores > 0
    rows = np.flatnonzero(found.sum(axis=1) >= MIN_JOINTS)
    boxes = extents(np.where(found[rows, :, None], poses.joints[rows], np.nan))
    margins = BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
    return rows, boxes + margins * [-1, -1, 1, 1]


def refined(poses: Poses, rows: np.ndarray, second: Poses, skeleton: Skeleton) -> Poses:
    """Join two estimates of each joint by their precision, so that the better model has the say.

    Args:
        second: A second estimate of each of the `rows` of `poses`, with the box that it is from.
    """
    assert second.boxes is not None
    joints, scores = poses.joints.copy(), poses.joint_scores.copy()
    first, ours, theirs = joints[rows], _precision(scores[rows]), _precision(second.joint_scores)
    shares = theirs / (ours + theirs).clip(1e-9)
    spreads = oks_spreads(AREA_PER_BOX * box_areas(second.boxes).clip(1), skeleton.sigmas)
    near = joint_similarity(second.joints, first, spreads) >= MIN_SIMILARITY
    chosen = np.where(shares[..., None] > CLEAR_SHARE, second.joints, first)
    means = first + shares[..., None] * (second.joints - first)
    joints[rows] = np.where(near[..., None], means, chosen)
    # The ranking stays: completed, a fragment would pass for a second copy of a whole person.
    new = (scores[rows] == 0) & (second.joint_scores >= MIN_JOINT_SCORE)
    scores[rows] = np.where(new, second.joint_scores, scores[rows])
    return replace(poses, joints=joints, joint_scores=scores)


def _precision(scores: np.ndarray) -> np.ndarray:
    """A Gaussian of width s, blurred by an error e, peaks at s² / (s² + e²). This is s² / e²."""
    scores = scores.clip(0, MAX_SCORE)
    return scores / (1 - scores)
