"""Optical flow at a few points: at the joints, and in the background for the camera's motion."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from posearena.tracking.frame import length

_LONGEST_SIDE = 400  # Pixels. The lengths below are at this size.
_PATCH = (13, 13)
_RETURN_ERROR = 1.5
_AGREEMENT = 1.0
_STILL = 0.05  # A smaller step of the camera is noise, which would add up.
_GRID = np.stack(np.meshgrid(np.arange(0.5, 8) / 8, np.arange(0.5, 6) / 6), -1).reshape(-1, 2)
_FEWEST_POINTS = 8


@dataclass(frozen=True, eq=False)
class Flow:
    """Follows points from one grey picture into the next, by pyramidal Lucas-Kanade."""

    _last: np.ndarray
    _grey: np.ndarray
    _zoom: float

    @classmethod
    def into(cls, image: np.ndarray, before: Self | None) -> Self:
        """From the picture that `before` led to, into this (H, W, 3) one."""
        zoom = min(1, _LONGEST_SIDE / max(image.shape[:2]))
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        # Halving is several times quicker than averaging by any other factor.
        while max(grey.shape) >= 2 * _LONGEST_SIDE and min(grey.shape) > 1:
            grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        grey = cv2.resize(grey, [max(round(side * zoom), 1) for side in image.shape[1::-1]])
        return cls(before._grey if before else grey[:0], grey, zoom)

    def carry(self, points: np.ndarray) -> np.ndarray:
        """Where (M, 2) pixels of the picture before are in this one; NaN if lost."""
        if self._last.shape != self._grey.shape or not len(points):
            return np.full_like(points, np.nan)
        starts = (points * self._zoom).astype(np.float32)
        ends, found = _follow(self._last, self._grey, starts)
        # A point that does not come back to where it began was covered, or has no texture.
        returns, _ = _follow(self._grey, self._last, ends)
        followed = found & (length(returns - starts) < _RETURN_ERROR)
        return np.where(followed[:, None], points + (ends - starts) / self._zoom, np.nan)

    def pan(self, boxes: np.ndarray) -> np.ndarray:
        """(2,) the pixels by which the background has moved, outside the bodies' (N, 4) boxes."""
        points = _GRID * self._grey.shape[::-1] / self._zoom
        covered = (points[:, None] > boxes[:, :2]) & (points[:, None] < boxes[:, 2:])
        starts = (points[~covered.all(axis=2).any(axis=1)] * self._zoom).astype(np.float32)
        if self._last.shape != self._grey.shape or not len(starts):
            return np.zeros(2)
        ends, found = _follow(self._last, self._grey, starts)
        steps = (ends - starts)[found]
        if len(steps) < _FEWEST_POINTS:
            return np.zeros(2)
        step = np.median(steps, axis=0)
        # After a cut, or on a blank floor, the points disagree.
        agreed = (length(steps - step) < _AGREEMENT + length(step) / 2).mean() > 0.5
        return step / self._zoom * (agreed and length(step) > _STILL)


def _follow(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    ends, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, points.copy(), winSize=_PATCH)
    return ends, found.ravel() > 0
