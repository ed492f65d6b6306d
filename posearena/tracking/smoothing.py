"""Robust local-linear smoothing of one person's joints through T frames.

A joint is the sum of the body's path and its own motion about that. All joints measure the path,
so it can follow a jolt of the camera; a joint's own motion is noisier, and is smoothed harder.
"""

from functools import lru_cache

import numpy as np

from posearena.tracking.frame import length

JOINT_BANDWIDTH = 2.2  # Frames.
BODY_BANDWIDTH = 1.0
NOISE = 3.0
TRUST = 0.5
SCATTER = 0.03  # Person sizes. A joint this far from where its neighbours put it counts half.
_ROUNDS = 4
_TAIL = 0.05  # The height of a wider bell, which reaches across gaps.
_RIDGE = 0.3  # Square frames. It levels a line whose points are too close in time to tilt it.


@lru_cache(maxsize=64)
def _kernels(frames: int, bandwidth: float) -> np.ndarray:
    """(3, T, T) a bell around each frame, times the lag to the powers 0, 1 and 2."""
    lags = np.arange(frames) - np.arange(frames)[:, None]
    squares = (lags / bandwidth) ** 2
    bell = np.exp(-squares / 2) + _TAIL / (1 + squares / 9) ** 3
    return np.stack([bell, bell * lags, bell * lags**2])


def _lines(points: np.ndarray, weights: np.ndarray, bandwidth: float, own: float = 1) -> np.ndarray:
    """(T, K, 2) at each frame, the line through the weighted points around it.

    `own` scales the weight of that frame's own point.
    """
    kernels, weighted = _kernels(len(points), bandwidth), weights[..., None] * points
    s0, s1, s2 = (kernels @ weights)[..., None]
    m0, m1 = (kernels[:2] @ weighted.reshape(len(points), -1)).reshape(2, *points.shape)
    left_out = (1 - own) * kernels[0, 0, 0]
    s0, m0 = s0 - left_out * weights[..., None], m0 - left_out * weighted
    s2 = s2 + _RIDGE * s0
    return (s2 * m0 - s1 * m1) / (s0 * s2 - s1**2).clip(1e-300)


def smooth(joints: np.ndarray, scores: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """(T, K, 2) smoothed joints, and (T, K) how far each given one is off, in `SCATTER`s.

    `joints` is (T, K, 2) pixels, NaN where (T, K) `scores` are 0. `size` is the person's.
    """
    points, weights = np.nan_to_num(joints), scores
    path = np.zeros((len(points), 1, 2))
    for _ in range(_ROUNDS):
        # A wild joint would vouch for itself, so it is judged by the others, if there are any.
        rest = points - _lines(points - path, weights, JOINT_BANDWIDTH, own=1e-4)
        total = weights.sum(axis=1, keepdims=True)
        mean = weights[:, None] @ rest / total[..., None].clip(1e-300)
        path = _lines(mean, total, BODY_BANDWIDTH)
        misses = length(rest - path)
        misses /= SCATTER * size + NOISE * np.median(misses[scores > 0])
        misses /= (scores / scores[scores > 0].mean()).clip(0.3) ** TRUST
        weights = scores / (1 + misses**4)
    return path + _lines(points - path, weights, JOINT_BANDWIDTH), misses
