"""Robust local-linear smoothing of one person's joints through T frames.

A joint is the sum of the body's path and its own motion about that. All joints measure the path,
so it can follow a jolt of the camera. A joint's own motion is smoothed as hard as it allows: a
resting hip over many frames, and a waving hand over few.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from posearena.tracking.cleaning.blocks import Track
from posearena.tracking.clock import USUAL_FPS, Clock
from posearena.tracking.frame import length

# Bandwidths, in frames at the usual rate. The two finest are never more than so many frames of the
# video's own, since fast cameras film fast things.
BODY_BANDWIDTH, FINEST_BANDWIDTH, BROADEST_BANDWIDTH = 1.0, 1.2, 6.0
BOX_BANDWIDTH = 4.0
_JUDGING_BANDWIDTH = 8.0  # Over which a joint's bandwidths are compared.
_NARROWEST = 0.6  # Frames. A narrower kernel would reach no neighbour.
# An outlier is beyond this many median residuals of its track, plus this share of a person's size.
_NOISES, _SLACK = 3.3, 0.03
_TAIL = 0.05  # The height of a wider kernel, which reaches across gaps.
_RIDGE = 0.3  # Square frames. It levels a line whose points are too close in time to tilt it.
_ROUNDING = 256  # Frames. Tracks of about one length share their kernels.
_STRIP = 64  # Frames that are summed at once. The next ones have the same kernels, shifted.
_REACH = 0.15  # Seconds beyond a track's ends, for which it has a fit.
_TINY = 1e-200


class Smoothed(NamedTuple):
    """A track's fit, in pixels. Between its ends it has a position for every joint, seen or not.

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


def _sums(values: np.ndarray, bandwidth: float, powers: int) -> np.ndarray:
    """(powers, T, C) sums of (T, C) values about each frame, by a kernel times the lag's powers."""
    frames = len(values)
    most = -(-frames // _ROUNDING) * _ROUNDING
    strip, sums = _strip(most, bandwidth)[:powers], np.empty((powers, *values.shape))
    for start in range(0, frames, _STRIP):
        kernels = strip[:, : frames - start, most - start : most - start + frames]
        np.matmul(kernels, values, out=sums[:, start : start + _STRIP])
    return sums


@lru_cache(maxsize=32)
def _strip(frames: int, bandwidth: float) -> np.ndarray:
    """(3, S, 2T) kernels of height 1 about the middle, times the lag to the powers 0, 1 and 2."""
    lags = np.arange(-frames, frames) - np.arange(_STRIP)[:, None]
    squares = (lags / bandwidth) ** 2
    kernel = (1 - _TAIL) * np.exp(-squares.clip(max=200) / 2) + _TAIL / (1 + squares / 9) ** 3
    return np.stack([kernel, kernel * lags, kernel * lags**2])


def _bandwidth(usual: float, clock: Clock) -> float:
    return max(usual * clock.fps / USUAL_FPS, _NARROWEST)


def _lines(points: np.ndarray, weights: np.ndarray, bandwidth: float) -> np.ndarray:
    """(2, T, C, K) at each frame, the line through the weighted (T, C, K) points around it.

    The first counts that frame's own point. The second leaves it out, unless there is no other.
    """
    frames = len(weights)
    weighted = weights[:, None] * points
    s0, s1, s2 = _sums(weights, bandwidth, 3)[:, :, None]
    m0, m1 = _sums(weighted.reshape(frames, -1), bandwidth, 2).reshape(2, *points.shape)
    fits = np.empty((2, *points.shape))
    for fit, left_out in zip(fits, (0, 0.9999), strict=True):
        total = s0 - left_out * weights[:, None]
        ridged = s2 + _RIDGE * total
        fit[:] = (ridged * (m0 - left_out * weighted) - s1 * m1) / (total * ridged - s1**2 + _TINY)
    return fits


def _adaptive_lines(points: np.ndarray, weights: np.ndarray, clock: Clock) -> np.ndarray:
    """As `_lines`, blending the bandwidths by how well each predicts the points left out."""
    finest = min(_bandwidth(FINEST_BANDWIDTH, clock), FINEST_BANDWIDTH)
    broadest = _bandwidth(BROADEST_BANDWIDTH, clock)
    bandwidths = finest, (finest * broadest) ** 0.5, broadest
    fits = np.stack([_lines(points, weights, bandwidth) for bandwidth in bandwidths], axis=1)
    misses = weights * ((points - fits[1]) ** 2).sum(axis=2)
    judging = _bandwidth(_JUDGING_BANDWIDTH, clock)
    errors = np.vstack([_sums(each, judging, 1) for each in misses]) + _TINY
    shares = (errors.min(axis=0) / errors) ** 4
    return ((shares / shares.sum(axis=0))[:, :, None] * fits).sum(axis=1)


def smooth(track: Track, rounds: int, clock: Clock) -> Smoothed:
    """Fit the track, trusting the joints that disagree with the fit less in each round."""
    # Joints go on the last axis, since NumPy is quick only along a long one.
    reach = clock.frames(_REACH)
    span = slice(max(track.seen[0] - reach, 0), track.seen[-1] + reach + 1)
    points, seen = np.nan_to_num(track.joints[span]).mT.copy(), track.scores[span] > 0
    confidence = track.scores[span] / track.scores[span][seen].mean()
    weights, path = confidence**2, np.zeros((len(points), 2, 1))
    bandwidth = min(_bandwidth(BODY_BANDWIDTH, clock), BODY_BANDWIDTH)
    for _ in range(rounds):
        # An outlier would pull the fit to itself, so it is judged by the other frames.
        rest = points - _adaptive_lines(points - path, weights, clock)[1]
        total = weights.sum(axis=1, keepdims=True)
        path = _lines(rest @ weights[..., None] / (total[..., None] + _TINY), total, bandwidth)[0]
        misses = length((rest - path).mT)
        tolerance = _NOISES * np.median(misses[seen]) + _SLACK * track.size
        misses /= tolerance * np.sqrt(confidence.clip(0.3))
        weights = confidence**2 / (1 + misses**4)
    fits, inliers = np.full((2, *track.joints.shape), np.nan), np.zeros(track.scores.shape, bool)
    fits[:, span] = (path + _adaptive_lines(points - path, weights, clock)).mT
    inliers[span] = seen & (misses < 1)
    return Smoothed(fits[0], fits[1], inliers, tolerance)


def smooth_boxes(boxes: np.ndarray, shown: np.ndarray, clock: Clock) -> np.ndarray:
    """(T, 4) boxes in the (T,) frames `shown`, from (T, 4) that are NaN where there was none."""
    times, seen = np.arange(len(boxes)), np.isfinite(boxes[:, 0])
    filled = np.column_stack([np.interp(times, times[seen], side) for side in boxes[seen].T])
    middles, sides = (filled[:, :2] + filled[:, 2:]) / 2, (filled[:, 2:] - filled[:, :2]).clip(1)
    points, weights = np.hstack([middles, np.log(sides / 2)])[..., None], shown[:, None] * 1.0
    fit = _lines(points, weights, _bandwidth(BOX_BANDWIDTH, clock))[0, shown, :, 0]
    smoothed, halves = np.full_like(boxes, np.nan), np.exp(fit[:, 2:])
    smoothed[shown] = np.hstack([fit[:, :2] - halves, fit[:, :2] + halves])
    return smoothed
