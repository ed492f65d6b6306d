"""A body's look: a colour histogram along each limb, which turns and bends with the body."""

import numpy as np

from posearena.structures import Poses, Skeleton
from posearena.tracking.frame import twins_of

MOST_PARTS = 12  # A larger skeleton's limbs share histograms with their neighbours.
HIDDEN_WEIGHT = 0.15  # Of a pixel that lies in another body's box too.
_RADIUS = 0.04  # Body sizes around a limb.
_SAMPLES = 12

# Lightness, red against green, and yellow against blue, from the logarithms of red, green and
# blue: a shadow then moves the first alone. Each has a few soft bins, a unit apart.
_OPPONENTS = np.array([[2 / 3, 2 / 3, 2 / 3], [6, -6, 0], [3, 3, -6]], np.float32)
_LOGS = np.log(np.arange(16, 272, dtype=np.float32) / 80)
_CHANNEL = np.array([0] * 5 + [1] * 3 + [2] * 3)
_CENTRES = np.array([-2, -1, 0, 1, 2, -1, 0, 1, -1, 0, 1], np.float32)
_ENDS = np.array([[2], [1], [1]], np.float32)


class Colours:
    """Takes looks from pictures. Left and right are pooled, since models mix them up."""

    def __init__(self, skeleton: Skeleton) -> None:
        loose = np.setdiff1d(np.arange(len(skeleton)), skeleton.limb_ends)
        self._ends = np.vstack([skeleton.limb_ends, np.column_stack([loose, loose])])
        twins = twins_of(skeleton)
        sideless = np.sort(np.minimum(self._ends, twins[self._ends]), axis=1)
        kinds = np.unique(sideless, axis=0, return_inverse=True)[1]
        parts = min(int(kinds.max()) + 1, MOST_PARTS)
        pooling = np.arange(parts)[:, None] == kinds * parts // (kinds.max() + 1)
        self._pooling = (pooling / pooling.sum(axis=1, keepdims=True)).astype(np.float32)
        steps = np.arange(_SAMPLES)
        self._along = ((5 * steps % _SAMPLES + 0.5) / _SAMPLES)[:, None]
        spiral = _RADIUS * np.sqrt((steps + 0.5) / _SAMPLES) * np.exp(2.4j * steps)
        self._around = np.column_stack([spiral.real, spiral.imag])
        self.shape = parts, len(_CENTRES)

    def __call__(
        self, image: np.ndarray, poses: Poses, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(N, P, B) histograms, and (N,) how clearly each pose is seen, from 0 to 1.

        A part's histogram sums to 1 if it is all in clear view. `sizes` are (N,) pixels.
        """
        starts, ends = poses.joints[:, self._ends.T, None].swapaxes(0, 1)
        points = starts + self._along * (ends - starts) + sizes[:, None, None, None] * self._around
        x, y = points.reshape(-1, 2).T.round()
        weights = (x >= 0) & (x < image.shape[1]) & (y >= 0) & (y < image.shape[0])
        pixels = image[np.where(weights, y, 0).astype(int), np.where(weights, x, 0).astype(int)]
        colours = (_OPPONENTS @ _LOGS[pixels].T).clip(-_ENDS, _ENDS)
        bins = np.exp(-2 * (colours[_CHANNEL] - _CENTRES[:, None]) ** 2)
        left, top, right, bottom = poses.scored_boxes[:, :4].T[..., None]
        within = (x > left) & (x < right) & (y > top) & (y < bottom)
        within.reshape(len(poses), len(poses), -1)[np.diag_indices(len(poses))] = False
        weights = weights * np.where(within.any(axis=0), HIDDEN_WEIGHT, 1)
        bins *= weights / bins.sum(axis=0)
        limbs = bins.reshape(-1, _SAMPLES) @ np.full(_SAMPLES, 1 / _SAMPLES, np.float32)
        looks = self._pooling @ limbs.reshape(len(bins), len(poses), -1).transpose(1, 2, 0)
        return looks, looks.sum(axis=2).mean(axis=1)
