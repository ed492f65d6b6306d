"""Robust local-linear smoothing of one person's joints through T frames.

A joint is the sum of the body's path and its own motion about that. All joints measure the path,
so it can follow a jolt of the camera. A joint's own motion is smoothed as hard as it allows: a
resting hip over many frames, and a waving hand over few.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from posearena.tracking.blocks import Track
from posearena.tracking.frame import length

JOINT_BANDWIDTHS = (1.2, 2.5, 6.0)  # Frames.
BODY_BANDWIDTH = 1.0
_JUDGING_BANDWIDTH = 8.0  # The frames over which a joint's bandwidths are compared.
# An outlier is beyond this many median residuals of its track, plus this share of a person's size.
_NOISES, _SLACK = 3.3, 0.03
_TAIL = 0.05  # The height of a wider kernel, which reaches across gaps.
_RIDGE = 0.3  # Square frames. It levels a line whose points are too close in time to tilt it.
_TINY = 1e-200


class Smoothed(NamedTuple):
    """A track's fit, in pixels. It has a position for every joint in every frame, seen or not.

    Attributes:
        joints: (T, K, 2)
        expected: (T, K, 2) where each joint would be put without its own detection.
        inliers: (T, K) the detections that agree with the fit.
        tolerance: How far from `expected` a detection of average score may be, and agree.
    """

    joints: np.ndarray
    expected: np.ndarray
    inliers: np.ndarray
    tolerance: float


@lru_cache(maxsize=32)
def _kernels(frames: int, bandwidth: float) -> np.ndarray:
    """(3, T, T) a kernel of height 1 around each frame, times the lag to the powers 0, 1 and 2."""
    lags = np.arange(frames) - np.arange(frames)[:, None]
    squares = (lags / bandwidth) ** 2
    kernel = (1 - _TAIL) * np.exp(-squares.clip(max=200) / 2) + _TAIL / (1 + squares / 9) ** 3
    return np.stack([kernel, kernel * lags, kernel * lags**2])


def _lines(points: np.ndarray, weights: np.ndarray, bandwidth: float) -> np.ndarray:
    """(2, T, K, 2) at each frame, the line through the weighted points around it.

    The first counts that frame's own point. The second leaves it out, unless there is no other.
    """
    kernels, weighted = _kernels(len(points), bandwidth), weights[..., None] * points
    s0, s1, s2 = (kernels @ weights)[..., None]
    m0, m1 = (kernels[:2] @ weighted.reshape(len(points), -1)).reshape(2, *points.shape)
    left_out = np.array([0, 0.9999])[:, None, None, None]
    s0, m0 = s0 - left_out * weights[..., None], m0 - left_out * weighted
    s2 = s2 + _RIDGE * s0
    return (s2 * m0 - s1 * m1) / (s0 * s2 - s1**2 + _TINY)


def _adaptive_lines(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As `_lines`, blending the bandwidths by how well each predicts the points left out."""
    fits = np.stack([_lines(points, weights, bandwidth) for bandwidth in JOINT_BANDWIDTHS], axis=1)
    kernel = _kernels(len(points), _JUDGING_BANDWIDTH)[0]
    errors = kernel @ (weights * length(points - fits[1]) ** 2) + _TINY
    shares = (errors.min(axis=0) / errors) ** 4
    return ((shares / shares.sum(axis=0))[..., None] * fits).sum(axis=1)


def smooth(track: Track, rounds: int) -> Smoothed:
    """Fit the track, trusting the joints that disagree with the fit less in each round."""
    points, seen = np.nan_to_num(track.joints), track.scores > 0
    confidence = track.scores / track.scores[seen].mean()
    weights, path = confidence**2, np.zeros((len(points), 1, 2))
    for _ in range(rounds):
        # An outlier would pull the fit to itself, so it is judged by the other frames.
        rest = points - _adaptive_lines(points - path, weights)[1]
        total = weights.sum(axis=1, keepdims=True)
        path = _lines(weights[:, None] @ rest / (total[..., None] + _TINY), total, BODY_BANDWIDTH)[
            0
        ]
        misses = length(rest - path)
        tolerance = _NOISES * np.median(misses[seen]) + _SLACK * track.size
        misses /= tolerance * np.sqrt(confidence.clip(0.3))
        weights = confidence**2 / (1 + misses**4)
    joints, expected = path + _adaptive_lines(points - path, weights)
    return Smoothed(joints, expected, seen & (misses < 1), tolerance)
