"""Skeletons drawn on pictures."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from posearena.structures import Poses, Skeleton
from posearena.structures.poses import USUAL_JOINT_THRESHOLD, USUAL_THRESHOLD

FRACTION_BITS = 4  # OpenCV takes sub-pixel positions as fixed-point integers.


def fixed_point(values: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(values, -1e6, 1e6) * 2**FRACTION_BITS).astype(np.int32)


def person_colour(number: int) -> tuple[int, ...]:
    """A bright RGB colour. Steps of the golden ratio keep neighbouring numbers' hues apart."""
    return tuple(round(255 * c) for c in colorsys.hsv_to_rgb((0.3 + number * 0.618) % 1, 0.85, 1))


def line_width(image: np.ndarray) -> int:
    return max(2, round(max(image.shape[:2]) / 320))


def draw_poses(
    image: np.ndarray,
    poses: Poses,
    skeleton: Skeleton,
    min_score: float = USUAL_THRESHOLD,
    min_joint_score: float = USUAL_JOINT_THRESHOLD,
    colours: Sequence[tuple[int, ...]] = (),
) -> np.ndarray:
    """A copy of an (H, W, 3) RGB picture with a colour for each person, or for each track."""
    canvas = image.copy()
    width = line_width(image)
    numbers = np.arange(len(poses)) if poses.track_ids is None else poses.track_ids
    colours = colours or list(map(person_colour, numbers.tolist()))
    shown = poses.present & (poses.joint_scores >= min_joint_score)
    for person in np.flatnonzero(poses.scores >= min_score)[::-1]:
        joints = fixed_point(np.nan_to_num(poses.joints[person]))
        limbs = list(joints[skeleton.limb_ends[shown[person, skeleton.limb_ends].all(axis=1)]])
        # A dark outline keeps the skeleton readable on any background.
        for colour, thickness in ((0, 0, 0), width + 1), (colours[person], width):
            cv2.polylines(canvas, limbs, False, colour, thickness, cv2.LINE_AA, FRACTION_BITS)
            radius = thickness << FRACTION_BITS
            for joint in joints[shown[person]].tolist():
                cv2.circle(canvas, joint, radius, colour, cv2.FILLED, cv2.LINE_AA, FRACTION_BITS)
    return canvas
