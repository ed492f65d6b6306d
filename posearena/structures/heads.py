"""A neck and a head top for the models that lack them, as COCO's do. PoseTrack scores both."""

from dataclasses import replace

import numpy as np

from posearena.structures.means import known_mean
from posearena.structures.poses import Poses
from posearena.structures.skeleton import Skeleton

# Medians of the share of the way from between the shoulders to the head top. The neck's is of the
# 6,124 poses that have those joints in the training split of Multi-Person PoseTrack, and the face's
# is the nose's in the 61 of PoseTrack18's training sequence 000001_bonn_train.
_SHARES = {"head_bottom": 0.19, "head_top": 1.0}
_FACE_SHARE = 0.63
_SHOULDERS = "left_shoulder", "right_shoulder"
_FACE = "nose", "left_ear", "right_ear"  # About level. The nose alone leans the way that it points.


def with_head(poses: Poses, source: Skeleton, target: Skeleton) -> Poses:
    """`Poses.converted`, with a neck and a head top derived where `target` alone has them.

    They are absent without both shoulders and a joint of the face, and score as the weaker part.
    """
    converted = poses.converted(source, target)
    lacking = [name for name in _SHARES if name in target.joints and name not in source.joints]
    if not lacking or not {*_SHOULDERS, "nose"} <= set(source.joints):
        return converted
    shoulders = [source.joints.index(name) for name in _SHOULDERS]
    face = [source.joints.index(name) for name in _FACE if name in source.joints]
    base = poses.joints[:, shoulders].mean(axis=1)
    upwards = (known_mean(poses.joints[:, face], 1) - base) / _FACE_SHARE
    scores = np.minimum(*(poses.joint_scores[:, part].mean(axis=1) for part in (shoulders, face)))
    joints, joint_scores = converted.joints.copy(), converted.joint_scores.copy()
    for name in lacking:
        joints[:, target.joints.index(name)] = base + _SHARES[name] * upwards
        joint_scores[:, target.joints.index(name)] = scores * ~np.isnan(upwards[:, 0])
    return replace(converted, joints=joints, joint_scores=joint_scores)
