"""The joints of other tools' human models, whose results number them and do not name them."""

from collections.abc import Sequence

from posearena.formats.wholebody import PARTS, WHOLEBODY
from posearena.progress import say
from posearena.structures import COCO, Skeleton

_ARMS = {f"{side}_{part}" for side in ("left", "right") for part in ("shoulder", "elbow", "wrist")}
FACE = WHOLEBODY.joints[23:][: PARTS["face_kpts"]]
LEFT_HAND, RIGHT_HAND = WHOLEBODY.joints[-42:-21], WHOLEBODY.joints[-21:]
# Datasets call some joints by other names, which follow a bar.
_HALPE = (
    *COCO.joints,
    "head_top|head",
    "head_bottom|neck",
    "pelvis|hip|mid_hip",
    *(f"{side}_{part}" for part in ("big_toe", "small_toe", "heel") for side in ("left", "right")),
)
_BY_COUNT = {
    len(joints): joints
    for joints in (COCO.joints, _HALPE, WHOLEBODY.joints, (*_HALPE, *FACE, *LEFT_HAND, *RIGHT_HAND))
}


def is_human(skeleton: Skeleton) -> bool:
    """Animals have shoulders and elbows too, but paws."""
    return set(skeleton.joints) >= _ARMS


def spelling(joint: str, skeleton: Skeleton) -> str:
    """Which of the names in `neck|thorax` the skeleton has, or else the first."""
    names = joint.split("|")
    return next((name for name in names if name in skeleton.joints), names[0])


def spelled_as(labels: Skeleton, joints: Sequence[str]) -> Skeleton:
    return Skeleton.from_names(spelling(joint, labels) for joint in joints)


def usual_skeleton(count: int, labels: Skeleton) -> Skeleton | None:
    """COCO's, Halpe's or COCO-WholeBody's, or None for a model that has the labels' own joints."""
    if count not in _BY_COUNT or not is_human(labels):
        return None
    skeleton = spelled_as(labels, _BY_COUNT[count])
    if count == len(labels) and skeleton.joints != labels.joints:
        say(f"Reading the results' joints as {', '.join(skeleton.joints[:3])}, ..., as is usual")
    return skeleton
