"""Choosing the frames that are most worth labelling: uncertain ones, unlike each other."""

import cv2
import numpy as np

from posearena.structures import Poses

_THUMBNAIL = 32, 24


def uncertainty(poses: Poses, threshold: float) -> float:
    """About how many bodies of a picture the model has wrong, going by its own scores.

    A pose counts by its joints' lack of confidence, and by its nearness to the operating threshold,
    on either side of which it may be a miss or a false one.
    """
    relative = poses.scores / max(threshold, 1e-6)
    borderline = (1 - abs(np.log2(relative.clip(1e-6)))).clip(0)
    doubtful_joints = (1 - poses.joint_scores.clip(0, 1)).mean(axis=1) * (relative >= 1)
    return float(np.maximum(borderline, doubtful_joints).sum())


def appearance(pixels: np.ndarray) -> np.ndarray:
    """(D,) a grey thumbnail of (H, W, 3) pixels, which the lighting changes little."""
    grey = cv2.resize(pixels, _THUMBNAIL, interpolation=cv2.INTER_AREA).mean(axis=2).ravel()
    return ((grey - grey.mean()) / max(grey.std(), 1)).astype(np.float32)


def diverse_and_uncertain(
    appearances: np.ndarray, uncertainties: np.ndarray, count: int, labelled: np.ndarray
) -> np.ndarray:
    """Up to `count` rows, best first. A frame that looks just like one that is taken never is.

    Each next one has the largest product of its uncertainty and its distance from the nearest of
    those taken or labelled: greedy k-centres (Sener and Savarese 2018), weighted.

    Args:
        appearances: (N, D).
        uncertainties: (N,).
        labelled: (L, D) the appearances of the pictures that already have labels.
    """
    # With some weight for all, a model that finds nobody still gets varied frames.
    weights = uncertainties + 0.1 * (uncertainties.mean() or 1)
    nearest, taken = np.full(len(appearances), np.inf), list[int]()

    def cover(one: np.ndarray) -> None:
        np.minimum(nearest, np.linalg.norm(appearances - one, axis=1), out=nearest)

    for one in labelled:
        cover(one)
    while len(taken) < count and nearest.any():
        taken.append(int((weights * (nearest if np.isfinite(nearest[0]) else 1)).argmax()))
        cover(appearances[taken[-1]])
    return np.array(taken, np.int64)
