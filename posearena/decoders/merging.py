"""One set of poses from those of several views of an image."""

from collections.abc import Sequence

import numpy as np

from posearena.structures import Poses, Skeleton
from posearena.structures.boxes import long_and_short
from posearena.structures.similarity import joint_similarity, oks_spreads

MIN_OKS = 0.3  # Of two views' poses of one person.
MIN_SIMILARITY = 0.1  # A joint that is further off is on another limb, and is not averaged.
_GUESSED = 1e-6  # The weight of a joint that has a place but no score.


def merge_poses(views: Sequence[Poses], skeleton: Skeleton, near: float) -> Poses:
    """The best first. Each pose, from the best down, takes the most similar of every other view.

    Joints are averaged by their scores. A view that misses a person counts as a score of 0.

    Args:
        near: Pixels within which two joints agree, however small their body is.
    """
    everyone = Poses.concatenate(views)
    order = np.argsort(-everyone.scores, kind="stable")
    poses, view_of = everyone[order], np.repeat(range(len(views)), list(map(len, views)))[order]
    longer, shorter = long_and_short(poses.scored_boxes)
    areas = longer * np.maximum(shorter, longer / 4)  # A fish or a worm may have no width at all.
    spreads = oks_spreads(areas, skeleton.sigmas).clip(near**2)
    free = np.ones(len(poses), bool)
    members = []
    for best in range(len(poses)):
        if not free[best]:
            continue
        free[best] = False
        others = np.flatnonzero(free & (view_of != view_of[best]))
        similarity = joint_similarity(poses.joints[others], poses.joints[best], spreads[best])
        oks = np.nansum(similarity, axis=1) / max(poses.present[best].sum(), 1)
        others = others[np.argsort(-oks, kind="stable")[: (oks >= MIN_OKS).sum()]]
        twins = others[np.unique(view_of[others], return_index=True)[1]]
        free[twins] = False
        members.append([best, *twins, *[-1] * (len(views) - 1 - len(twins))])
    merged = _means(poses, np.array(members, int).reshape(-1, len(views)), spreads)
    return merged[np.argsort(-merged.scores, kind="stable")]


def _means(poses: Poses, members: np.ndarray, spreads: np.ndarray) -> Poses:
    """A pose for each row of (N, V) `members`, in which the best comes first and -1 is nobody."""
    seen, firsts = members >= 0, members[:, 0]
    joints = np.where(seen[..., None, None], poses.joints[members], np.nan)
    scores = np.where(np.isnan(joints[..., 0]), -1, poses.joint_scores[members])
    most_confident = np.take_along_axis(joints, scores.argmax(1)[:, None, :, None], 1)
    agrees = joint_similarity(joints, most_confident, spreads[firsts, None]) >= MIN_SIMILARITY
    weights = ((scores + _GUESSED) * agrees)[..., None]
    with np.errstate(invalid="ignore"):  # A joint that no view has stays absent.
        means = (np.nan_to_num(joints) * weights).sum(1) / weights.sum(1)
    boxes = None if poses.boxes is None else poses.boxes[firsts]
    return Poses(means, (scores * agrees).mean(1), (poses.scores[members] * seen).mean(1), boxes)
