"""Top-down decoding: one pose from the maps of each person's box."""

import numpy as np

from posearena.decoders.bottom_up import pose_scores
from posearena.decoders.peaks import Peaks, locate
from posearena.structures import Poses, Skeleton
from posearena.structures.similarity import joint_similarity, oks_spreads


def decode_regions(
    peaks: Peaks, map_shape: tuple[int, ...], regions: np.ndarray, region_scores: np.ndarray
) -> Poses:
    """Place each map's highest peak in the region that the map covers.

    Args:
        peaks: At most one for each of the N * K maps. A joint without one is absent.
        map_shape: (N, K, H, W).
        regions: (N, 4) boxes in pixels. The poses are in the same frame.
        region_scores: (N,) the detector's score of each, which multiplies its joints'. A map has a
            peak even where its box holds nobody.
    """
    count, num_joints, height, width = map_shape
    found = locate(peaks, stride=1)
    cells, joint_scores = np.full((count * num_joints, 2), np.nan), np.zeros(count * num_joints)
    cells[found.types], joint_scores[found.types] = found.points, found.scores
    fractions = (cells.reshape(count, num_joints, 2) + 0.5) / [width, height]
    corners, sizes = regions[:, None, :2], regions[:, None, 2:] - regions[:, None, :2]
    scores = joint_scores.reshape(count, num_joints) * region_scores[:, None]
    return Poses(corners + fractions * sizes, scores, pose_scores(scores))


def suppress_poses(poses: Poses, skeleton: Skeleton, max_oks: float) -> Poses:
    """OKS-NMS: the best poses first, without those more like a better one than `max_oks`."""
    poses = poses[np.argsort(-poses.scores, kind="stable")]
    assert poses.boxes is not None
    areas = (poses.boxes[:, 2:] - poses.boxes[:, :2]).clip(1).prod(axis=1)
    spreads = oks_spreads(areas, skeleton.sigmas)
    kept = np.ones(len(poses), bool)
    for best, joints in enumerate(poses.joints):
        if kept[best]:
            likeness = joint_similarity(poses.joints[best + 1 :], joints, spreads[best])
            kept[best + 1 :] &= ~(likeness.mean(axis=1) > max_oks)
    return poses[kept]
