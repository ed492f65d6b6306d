"""COCO-WholeBody (Jin et al. 2020), which keeps feet, face and hands in lists of their own."""

from dataclasses import replace

import numpy as np

from posearena.structures import COCO, Skeleton

PARTS = {
    "keypoints": 17,
    "foot_kpts": 6,
    "face_kpts": 68,
    "lefthand_kpts": 21,
    "righthand_kpts": 21,
}

_SIDES = "left", "right"
_FOOT = "big_toe", "small_toe", "heel"
_FINGERS = "thumb", "forefinger", "middle_finger", "ring_finger", "pinky_finger"
# The dataset's own, in thousandths. Both hands have the same.
_FOOT_SIGMAS = 68, 66, 66, 92, 94, 94
_FACE_SIGMAS = (
    42, 43, 44, 43, 40, 35, 31, 25, 20, 23, 29, 32, 37, 38, 43, 41, 45, 13, 12, 11, 11, 12, 12,
    11, 11, 13, 15, 9, 7, 7, 7, 12, 9, 8, 16, 10, 17, 11, 9, 11, 9, 7, 13, 8, 11, 12, 10, 34, 8,
    8, 9, 8, 8, 7, 10, 8, 9, 9, 9, 7, 7, 8, 11, 8, 8, 8, 10, 8,
)  # fmt: skip
_HAND_SIGMAS = 29, 22, 35, 37, 47, 26, 25, 24, 35, 18, 24, 22, 26, 17, 21, 21, 32, 20, 19, 22, 31
# Stretches of the 68 face points that a mirror reverses: jaw, brows, nostrils, eyes and lips.
_FACE_ROWS = (
    range(17), range(17, 27), range(31, 36), (36, 37, 38, 39, 42, 43, 44, 45), (40, 41, 46, 47),
    range(48, 55), range(55, 60), range(60, 65), range(65, 68),
)  # fmt: skip


def _skeleton() -> Skeleton:
    feet = [f"{side}_{part}" for side in _SIDES for part in _FOOT]
    face, hands = [f"face_{n}" for n in range(PARTS["face_kpts"])], []
    chains = [[f"{side}_ankle", f"{side}_{part}"] for side in _SIDES for part in _FOOT]
    chains += [["nose", face[30]], face]
    for side in _SIDES:
        fingers = [[f"{side}_{finger}{n}" for n in range(1, 5)] for finger in _FINGERS]
        hands += [root := f"{side}_hand_root", *(joint for finger in fingers for joint in finger)]
        chains += [[f"{side}_wrist", root], *([root, *finger] for finger in fingers)]
    limbs = [(chain[n], chain[n + 1]) for chain in chains for n in range(len(chain) - 1)]
    sigmas = np.divide([*_FOOT_SIGMAS, *_FACE_SIGMAS, *_HAND_SIGMAS, *_HAND_SIGMAS], 1000)
    pairs = [(face[row[n]], face[row[~n]]) for row in _FACE_ROWS for n in range(len(row) // 2)]
    joints = [*COCO.joints, *feet, *face, *hands]
    skeleton = Skeleton.from_names(joints, [*COCO.limbs, *limbs], [*COCO.sigmas, *sigmas])
    return replace(skeleton, flip_pairs=tuple(pairs))


WHOLEBODY = _skeleton()
