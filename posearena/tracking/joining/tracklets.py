"""Tracklets: runs of frames in which a body kept its identity with no rival near."""

from array import array
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posearena.tracking.assignment import rows_of
from posearena.tracking.clock import Clock
from posearena.tracking.evidence.trails import Trails
from posearena.tracking.sightings import Sighting

_GATHERED = 64


@dataclass(frozen=True, eq=False)
class Tracklets:
    """N of them.

    Attributes:
        starts: Their trails backwards in time, from the last frame to the first.
        ends: Their trails.
        seconds: (N,) how long each was seen for, by the weights of its sightings.
    """

    starts: Trails
    ends: Trails
    seconds: np.ndarray

    @classmethod
    def of(cls, sighting: Sighting, clock: Clock) -> Self:
        trails = sighting.trails
        return cls(replace(trails, times=-trails.times), trails, sighting.weights / clock.fps)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        starts, ends, seconds = zip(*((p.starts, p.ends, p.seconds) for p in parts), strict=True)
        return cls(Trails.concatenate(starts), Trails.concatenate(ends), np.concatenate(seconds))

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.starts[rows], self.ends[rows], self.seconds[rows])

    @property
    def firsts(self) -> np.ndarray:
        return -self.starts.times

    def reversed(self) -> Self:
        """As in the video played backwards."""
        return type(self)(self.ends, self.starts, self.seconds)

    def after(self, earlier: Self, rows: np.ndarray, clock: Clock) -> Self:
        """Each of these put behind its row of `earlier`, unless that is -1."""
        own = np.flatnonzero(rows >= 0)
        first, second = earlier[rows[own]], self[own]
        seconds = self.seconds.copy()
        seconds[own] += first.seconds
        return type(self)(
            self.starts.with_rows(own, second.starts.then(first.starts, clock)),
            self.ends.with_rows(own, first.ends.then(second.ends, clock)),
            seconds,
        )


class Cutter:
    """Cuts the matcher's tracks wherever a chain breaks, and numbers the pieces in turn."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._live: Tracklets | None = None
        self._keys = np.zeros((0, 3), np.int64)  # Each live one's track, chain and number.
        self._done: list[Tracklets] = []
        self._numbers, self._before, self._whole = array("q"), array("q"), 0
        self._latest: dict[int, int] = {}

    def add(self, sighting: Sighting) -> np.ndarray:
        """(N,) the tracklet of each body in the next frame."""
        new, keys = Tracklets.of(sighting, self._clock), self._keys
        live = self._live or new[:0]
        rows = rows_of(sighting.ids, keys[:, 0])
        rows[np.append(keys[:, 1], -1)[rows] != sighting.chains] = -1
        numbers = np.append(keys[:, 2], -1)[rows]
        for row in np.flatnonzero(rows < 0):
            id = int(sighting.ids[row])
            self._before.append(self._latest.get(id, -1))
            self._latest[id] = numbers[row] = len(self._before) - 1
        if (rows >= 0).sum() < len(live):
            ended = np.setdiff1d(np.arange(len(live)), rows)
            self._done.append(live[ended])
            self._numbers.extend(keys[ended, 2].tolist())
            if (
                len(self._done) == self._whole + _GATHERED
            ):  # Many small arrays take twice their size.
                self._done[self._whole :] = [Tracklets.concatenate(self._done[self._whole :])]
                self._whole += 1
        self._live = new.after(live, rows, self._clock)
        self._keys = np.column_stack([sighting.ids, sighting.chains, numbers])
        return numbers

    def finish(self) -> tuple[Tracklets, np.ndarray]:
        """The N tracklets, and (N,) the one that the matcher put before each, or -1."""
        assert self._live is not None
        tracklets, self._done = Tracklets.concatenate([*self._done, self._live]), []
        order = np.append(self._numbers, self._keys[:, 2]).argsort()
        return tracklets[order], np.array(self._before, np.int64)
