"""Which poses count where a protocol scores a part of a picture, as MPII's do."""

import numpy as np

from posearena.metrics.protocols import protocol_named
from posearena.structures import Annotations, Poses


def keep_in_region(truth: Annotations, row: int, poses: Poses) -> Poses:
    """The poses that belong to a row of `truth.images`; any other would be a false positive.

    A group keeps those whose mean joint lies in its anchor box, and a single person keeps the
    nearest. A row that is a whole picture keeps all.
    """
    if truth.images.anchors is None:
        return poses
    poses = poses[np.any(poses.present, axis=1)]
    centres = np.nanmean(poses.joints, axis=1)
    low, high = truth.images.anchors[row].reshape(2, 2)
    if protocol_named(truth.protocol).single_person:
        return poses[np.linalg.norm(centres - (low + high) / 2, axis=1).argsort()[:1]]
    return poses[((low <= centres) & (centres <= high)).all(axis=1)]
