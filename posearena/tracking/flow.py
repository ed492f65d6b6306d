"""Optical flow at the joints alone, which is all that the graph asks about."""

import cv2
import numpy as np

from posearena.tracking.frame import length

_LONGEST_SIDE = 640  # Pixels. The patch and the pyramid are sized for this.
_PATCH = (21, 21)
_RETURN_ERROR = 2.0  # Pixels at that size.


class Flow:
    """Follows points from each picture of a video into the next, by pyramidal Lucas-Kanade."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None

    def carry(self, points: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Where (M, 2) pixels of the last picture are in this (H, W, 3) one; NaN if lost."""
        zoom = min(1, _LONGEST_SIDE / max(image.shape[:2]))
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        last, self._last = self._last, grey
        if last is None or last.shape != grey.shape or not len(points):
            return np.full_like(points, np.nan)
        starts = (points * zoom).astype(np.float32)
        ends, found = _follow(last, grey, starts)
        # A point that does not come back to where it began was covered, or has no texture.
        returns, _ = _follow(grey, last, ends)
        followed = found & (length(returns - starts) < _RETURN_ERROR)
        return np.where(followed[:, None], points + (ends - starts) / zoom, np.nan)


def _follow(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    ends, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, points.copy(), winSize=_PATCH)
    return ends, found.ravel() > 0
