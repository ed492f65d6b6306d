"""Which colours tell this video's bodies apart, and how much a likeness in them says."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from posearena.tracking.evidence.samples import Samples
from posearena.tracking.evidence.trails import Trails

SOFTNESS = 2.0  # Log-odds beyond which they grow only as a logarithm: looks do change.
_SHRINKAGE = 0.4
# The weight of a direction in which the bodies seen so far do not differ. A newcomer may.
LEAST_USE = 0.1
_PRIOR_VIEW = 0.1  # Frames of the average look, which stand in for a part that was not seen.
_HALF_VIEW = 0.5  # Frames of clear view at which a look counts half.
_PRIOR_WEIGHT = 4.0  # Samples that say that looks tell nothing.
_LEAST_VARIANCE = 0.05


class _Metric(NamedTuple):
    average: np.ndarray
    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, looks: np.ndarray, same: np.ndarray, other: np.ndarray) -> Self:
        """The directions in which two bodies differ more than one does from itself."""
        average = looks.sum(axis=0) + 1e-6
        average /= average.sum(axis=1, keepdims=True)
        roots = _roots(looks, average)
        centre = roots.mean(axis=0)
        within, between = (_scatter(roots - centre, pairs) for pairs in (same, other))
        floor = (np.trace(within) / len(within) + 1e-6) * np.eye(len(within))
        ratios, axes = linalg.eigh(between, (1 - _SHRINKAGE) * within + _SHRINKAGE * floor)
        return cls(average, centre, axes * np.sqrt(np.maximum(1 - 1 / ratios.clip(1), LEAST_USE)))

    def distances(self, looks: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(A, B) the logarithm of the cosine distance."""
        points = (_roots(np.concatenate([looks, others]), self.average) - self.centre) @ self.axes
        points /= np.sqrt((points**2).sum(axis=1, keepdims=True)) + 1e-9
        return np.log(1.05 - points[: len(looks)] @ points[len(looks) :].T)


def _roots(looks: np.ndarray, average: np.ndarray) -> np.ndarray:
    looks = looks + _PRIOR_VIEW * average
    return np.sqrt(looks / looks.sum(axis=2, keepdims=True)).reshape(len(looks), average.size)


def _scatter(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(D, D) the mean outer product of the differences that a symmetric (N, N) mask marks."""
    pairs = pairs.astype(points.dtype)
    return points.T @ (pairs.sum(axis=1)[:, None] * points - pairs @ points) / max(pairs.sum(), 1)


class Appearance:
    """Until it has learnt otherwise, it holds that looks say nothing."""

    def __init__(self) -> None:
        self._metric: _Metric | None = None
        self._samples: Samples | None = None
        self._lines = np.zeros((2, 2))

    def learn(self, new: Samples) -> None:
        """The odds come from each half of the samples, under the metric of the other half.

        So a metric that has only learnt its samples by heart gives odds near 0.
        """
        samples = self._samples = Samples.concatenate([self._samples or new[:0], new]).thinned()
        if not len(samples):
            return
        same, other = samples.pairs()
        early = samples.spans < np.median(samples.spans)
        if not early.any():
            return
        distances = np.zeros((2, *same.shape), np.float32)
        for half in early, ~early:
            taught = np.ix_(half, half)
            metric = _Metric.fit(samples.looks[half], same[taught], other[taught])
            for kind, others in enumerate([samples.glimpses, samples.looks]):
                distances[kind, ~half] = metric.distances(samples.looks[~half], others)
        held_out = early[:, None] == early
        # A body that stays put is like itself by its background alone.
        like, unlike = same & samples.moved() & held_out, other & held_out
        if not (like.any() and unlike.any()):
            return
        count = min(like.any(axis=1).sum(), unlike.any(axis=1).sum())
        trust = count / (count + _PRIOR_WEIGHT)
        for line, values in zip(self._lines, distances, strict=True):
            near, far = values[like], values[unlike]
            slope = max(far.mean() - near.mean(), 0) / (
                (near.var() + far.var()) / 2 + _LEAST_VARIANCE
            )
            line[:] = trust * slope * np.array([(near.mean() + far.mean()) / 2, -1])
        self._metric = _Metric.fit(samples.looks, same, other)

    def odds(self, trails: Trails, others: Trails) -> np.ndarray:
        """(A, B) log-odds that two trails' looks are one body's."""
        views = np.minimum(trails.views[:, None], others.views)
        if self._metric is None:
            return np.zeros_like(views)
        distances = self._metric.distances(trails.looks, others.looks)
        glimpsed, watched = (height + slope * distances for height, slope in self._lines)
        odds = watched + (glimpsed - watched) / views.clip(1)
        return SOFTNESS * np.arcsinh(odds / SOFTNESS) * views / (views + _HALF_VIEW)
