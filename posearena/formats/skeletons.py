"""Each benchmark's joints, in the order of its files."""

import re
from collections.abc import Iterable
from dataclasses import replace

from posearena.structures import COCO, Skeleton

SIZE_PER_DIAGONAL = 0.6  # A head size, as a share of the head box's diagonal.
PEOPLE = re.compile("^$|person|people|human|pedestrian", re.IGNORECASE)  # A category's name.
BODY_LIMBS = (
    *COCO.limbs,
    ("head_top", "head_bottom"),
    ("head_bottom", "left_shoulder"),
    ("head_bottom", "right_shoulder"),
)

_LIMBS = (
    *COCO.limbs,
    ("head_top", "head_bottom"),
    ("head_bottom", "nose"),
    ("head_bottom", "left_shoulder"),
    ("head_bottom", "right_shoulder"),
    ("head_bottom", "thorax"),
    ("thorax", "pelvis"),
    ("pelvis", "left_hip"),
    ("pelvis", "right_hip"),
)


def human_skeleton(names: Iterable[str]) -> Skeleton:
    """These joints, with every usual limb that joins two of them."""
    return with_limbs(Skeleton.from_names(names), _LIMBS)


def with_limbs(skeleton: Skeleton, limbs: Iterable[tuple[str, str]]) -> Skeleton:
    """The skeleton with those of `limbs` whose ends it has."""
    joints = set(skeleton.joints)
    return replace(skeleton, limbs=tuple(limb for limb in limbs if joints >= set(limb)))


_LEGS = ("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle")
_ARMS = (
    "right_wrist",
    "right_elbow",
    "right_shoulder",
    "left_shoulder",
    "left_elbow",
    "left_wrist",
)
_PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")

MPII = human_skeleton([*_LEGS, "pelvis", "thorax", "head_bottom", "head_top", *_ARMS])
MPII_SCORED = human_skeleton([*_LEGS, *_ARMS, "head_bottom", "head_top"])
POSETRACK17 = human_skeleton([*_LEGS, *_ARMS, "head_bottom", "nose", "head_top"])
POSETRACK18 = human_skeleton(["nose", "head_bottom", "head_top", *COCO.joints[3:]])
# Its first joint is really the forehead. Under this name, any model's head top stands in for it.
PASCAL = human_skeleton(
    [
        "head_top",
        "head_bottom",
        *(f"{side}_{part}" for side in ("left", "right") for part in _PARTS),
    ]
)
WAF = human_skeleton([*_ARMS, "head_bottom", "head_top"])
HEAD = human_skeleton(["head_bottom", "head_top"])
