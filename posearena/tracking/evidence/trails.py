"""What is remembered of a body: where it has lately been, and what it looks like."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.structures.rows import Rows
from posearena.tracking.clock import Clock

MOTION_MEMORY = 0.3  # Seconds,
_MOST_FRAMES = 12  # or this many frames if that is less: fast cameras film agile animals.
LOOK_MEMORY = 4.0  # Seconds of clear view.
_HALVES = np.array([0.5, 0.5, 0])
_RIDGE = 0.1  # Seconds. It levels a line whose points are too close in time to tilt it.


@dataclass(frozen=True, eq=False)
class Courses(Rows):
    """The steady motion that fits N trails. The three channels are x, y and the log of the size.

    Attributes:
        points: (N, M, 3) at the trail's last frame.
        known: (N, M) 1 for a point that has been seen lately, and otherwise next to 0.
        velocities: (N, 3) per frame.
        maturity: (N,) from 0 for a single sighting to 1 for a velocity that is well known.
    """

    points: np.ndarray
    known: np.ndarray
    velocities: np.ndarray
    maturity: np.ndarray

    def steps(self, later: Self) -> tuple[np.ndarray, np.ndarray]:
        """(..., 3) the mean step of the points that both know, in body sizes, and that unit.

        Rows broadcast. For all pairs, give these a second axis.
        """
        shares = self.known * later.known
        shares = (shares / shares.sum(axis=-1, keepdims=True))[..., None, :]
        before, after = (shares @ self.points)[..., 0, :], (shares @ later.points)[..., 0, :]
        units = np.exp((before[..., 2:] + after[..., 2:]) * _HALVES)
        return (after - before) / units, units


@dataclass(frozen=True, eq=False)
class Trails(Rows):
    """N bodies' sightings as fading sums, so that a trail of any length is small.

    The start of a track is a trail too, in a time that runs backwards.

    Attributes:
        times: (N,) the last frame of each.
        moments: (N, M, 9) for each of M points p, the sums of 1, t, t², p and tp, with t up to 0.
        looks: (N, P, B) the colour histograms of P parts, summed; see `colours`.
        views: (N,) the frames of clear view that went into those.
        inside: (N,) 0 if the last frame has it at the picture's edge, and 1 if well within.
    """

    times: np.ndarray
    moments: np.ndarray
    looks: np.ndarray
    views: np.ndarray
    inside: np.ndarray

    @classmethod
    def of(
        cls, time: int, points: np.ndarray, looks: np.ndarray, views: np.ndarray, inside: np.ndarray
    ) -> Self:
        """One sighting each, at (N, M, 3) points that are NaN if not seen."""
        seen = np.isfinite(points[..., :1])
        moments = np.zeros((*points.shape[:2], 9))
        moments[..., :1], moments[..., 3:6] = seen, np.where(seen, points, 0)
        return cls(np.full(len(points), time), moments, looks, views, inside)

    @property
    def sizes(self) -> np.ndarray:
        """(N,) pixels."""
        return np.exp(self.moments[..., 5].sum(axis=1) / self.moments[..., 0].sum(axis=1))

    def put(self, rows: np.ndarray, trails: Self) -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(trails, name)

    def with_rows(self, rows: np.ndarray, trails: Self) -> Self:
        copy = self[np.arange(len(self))]
        copy.put(rows, trails)
        return copy

    def then(self, later: Self, clock: Clock) -> Self:
        """Each trail continued by the same row of `later`."""
        lag = (later.times - self.times).clip(0)[:, None]
        moments = (
            self.moments * np.exp(-lag / min(MOTION_MEMORY * clock.fps, _MOST_FRAMES))[:, None]
        )
        moments[..., 2] += lag * (lag * moments[..., 0] - 2 * moments[..., 1])
        moments[..., 1] -= lag * moments[..., 0]
        moments[..., 6:] -= lag[:, None] * moments[..., 3:6]
        kept = np.exp(-later.views / (LOOK_MEMORY * clock.fps))
        looks = later.looks + kept[:, None, None] * self.looks
        return type(self)(
            later.times,
            moments + later.moments,
            looks,
            later.views + kept * self.views,
            later.inside,
        )

    def courses(self, clock: Clock) -> Courses:
        counts = self.moments[..., :1]
        known = counts[..., 0] > 0.05
        means = self.moments / (counts + 1e-12)
        points = known.sum(axis=1).clip(1)
        spread = (self.moments[..., 2] - self.moments[..., 1] * means[..., 1]).sum(axis=1) / points
        trend = (self.moments[..., 6:] - self.moments[..., 1:2] * means[..., 3:6]).sum(axis=1)
        total = spread + (_RIDGE * clock.fps) ** 2
        velocities = trend / (points * total)[:, None]
        now = means[..., 3:6] - means[..., 1:2] * velocities[:, None]
        if not known.all():  # The middle stands in, in case two trails have no point in common.
            middles = (now * known[..., None]).sum(axis=1) / points[:, None]
            now = np.where(known[..., None], now, middles[:, None])
        return Courses(now, known + 1e-6, velocities, spread / total)
