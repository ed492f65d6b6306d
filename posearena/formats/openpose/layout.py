"""OpenPose's files: their names, their records, and the order of each model's joints."""

import msgspec

from posearena.formats.coco_records import NULL, Side
from posearena.formats.results.humans import FACE, LEFT_HAND, RIGHT_HAND
from posearena.structures import COCO

ENDING = "_keypoints.json"
NECK, MID_HIP = "neck|thorax", "mid_hip|pelvis|hip"  # Halfway between the shoulders, and the hips.


def _sided(*parts: str, sides: tuple[str, str] = ("right", "left")) -> list[str]:
    return [f"{side}_{part}" for side in sides for part in parts]


_ARMS, _LEGS = _sided("shoulder", "elbow", "wrist"), _sided("hip", "knee", "ankle")
_HEAD = *_sided("eye"), *_sided("ear")
_FEET = _sided("big_toe", "small_toe", "heel", sides=("left", "right"))
BODY_25 = ("nose", NECK, *_ARMS, MID_HIP, *_LEGS, *_HEAD, *_FEET)
BODY_25B = (*COCO.joints, "head_bottom|neck", "head_top|head", *_FEET)
_COCO_18 = ("nose", NECK, *_ARMS, *_LEGS, *_HEAD)
_MPI_15 = ("head_top|head", "head_bottom|neck", *_ARMS, *_LEGS, "chest")
BODIES = {len(joints): joints for joints in (BODY_25, _COCO_18, _MPI_15)}
BODY = "pose_keypoints_2d"
PARTS = {
    "face_keypoints_2d": (*FACE, "right_pupil", "left_pupil"),
    "hand_left_keypoints_2d": LEFT_HAND,
    "hand_right_keypoints_2d": RIGHT_HAND,
}


class Person(msgspec.Struct, gc=False):
    """Before version 1.1 of the files, the lists' names had no `_2d`."""

    person_id: msgspec.Raw = NULL
    pose_keypoints_2d: msgspec.Raw = NULL
    face_keypoints_2d: msgspec.Raw = NULL
    hand_left_keypoints_2d: msgspec.Raw = NULL
    hand_right_keypoints_2d: msgspec.Raw = NULL
    pose_keypoints: msgspec.Raw = NULL
    face_keypoints: msgspec.Raw = NULL
    hand_left_keypoints: msgspec.Raw = NULL
    hand_right_keypoints: msgspec.Raw = NULL


class Mark(msgspec.Struct, gc=False, omit_defaults=True):
    """What posearena adds to its own files, and knows them by.

    Attributes:
        file: The picture, or the video that has this `frame`.
        joints: Their names, unless they are BODY_25's.
    """

    file: str
    frame: Side | None = None
    joints: tuple[str, ...] | None = None


class Frame(msgspec.Struct, gc=False):
    people: list[Person]
    posearena: Mark | None = None
