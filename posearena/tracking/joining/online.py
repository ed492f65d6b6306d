"""Joining as the frames arrive. An identity that has been given out is never taken back."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from posearena.tracking.assignment import assign, rows_of
from posearena.tracking.doubts import Doubts
from posearena.tracking.evidence.model import Evidence
from posearena.tracking.frame import NO_TRACK, Steadied
from posearena.tracking.joining.priors import FORCE, clutter, loyalty, waiting
from posearena.tracking.joining.tracklets import Tracklets
from posearena.tracking.sightings import Sighting

# A body is withheld until one identity leads by these log-odds, or for this many seconds.
LEAD, LONGEST_WAIT = 3.0, 0.5
SHORTEST_WAIT = 0.15  # Seconds, before it may have a new identity. Most false alarms are shorter.
HABIT = 1.0  # Log-odds for the identity that it had in the frame before.
RESERVED = 2.0  # Seconds for which a count's identity is kept from a body that was seen beside it.


class OnlineJoiner:
    """Gives identities to one video's bodies."""

    _tracks: Tracklets  # Every track that may go on.
    _runs: Tracklets  # What each body of the last frame has shown since it last had an identity.

    def __init__(self, evidence: Evidence, count: int | None, doubts: Doubts) -> None:
        self._evidence, self._count, self._doubts, self._opened = evidence, count, doubts, 0
        self._ids = np.zeros(0, np.int64)  # Of `_tracks`.
        self._last = np.zeros((0, 3), np.int64)  # The last frame's matcher's ids, chains and ids.

    def __call__(self, sightings: Iterable[Sighting]) -> Iterator[Steadied]:
        clock = self._evidence.clock
        for sighting in sightings:
            new = Tracklets.of(sighting, clock)
            if not sighting.time:
                self._tracks = self._runs = new[:0]
            rows = rows_of(sighting.ids, self._last[:, 0])
            _, chains, held = np.vstack([self._last, [-1, -1, NO_TRACK]])[rows].T
            ids = np.where(chains == sighting.chains, held, NO_TRACK)
            # A body that is being withheld gathers evidence.
            self._runs = new.after(self._runs, np.where(held == NO_TRACK, rows, -1), clock)
            if (ids == NO_TRACK).any():
                self._identify(ids, held, sighting)
            self._last = np.column_stack([sighting.ids, sighting.chains, ids])
            shown = np.flatnonzero(ids != NO_TRACK)
            self._extend(ids[shown], self._runs[shown], sighting.time)
            yield Steadied(replace(sighting.poses, track_ids=ids)[shown], sighting.camera)

    def _identify(self, ids: np.ndarray, held: np.ndarray, sighting: Sighting) -> None:
        """Fill in those of (N,) `ids` that can be told. The matcher would keep the `held`."""
        time = sighting.time
        columns, free = np.flatnonzero(ids == NO_TRACK), ~np.isin(self._ids, ids)
        runs, heads, names = self._runs[columns], self._tracks.ends[free], self._ids[free]
        odds = self._evidence.odds(heads, runs.starts, backwards=True)
        odds -= clutter(self._tracks.seconds[free, None])
        odds += (HABIT + loyalty(sighting)) * (names[:, None] == held[columns])
        ripe = (runs.seconds >= SHORTEST_WAIT) | (time < SHORTEST_WAIT * self._evidence.clock.fps)
        if self._opened == self._count:
            odds += FORCE * (ripe & ~self._spoken_for(self._tracks[free], runs, time))
        matches = assign(odds)
        for n in np.argsort(-runs.seconds, kind="stable"):
            row, margin, rival = (column[n] for column in matches)
            if margin < LEAD and runs.seconds[n] < LONGEST_WAIT:
                continue
            if row >= 0:
                ids[columns[n]], unseen = names[row], time - heads.times[row] - 1
            elif ripe[n] and self._opened != self._count:
                ids[columns[n]], unseen, self._opened = self._opened, None, self._opened + 1
            else:
                continue
            other = None if rival < 0 else names[rival]
            self._doubts.add(time, ids[columns[n]], other, margin, unseen)

    def _spoken_for(self, tracks: Tracklets, runs: Tracklets, time: int) -> np.ndarray:
        """(A, B) where a run was seen beside a track whose own body may only be hidden."""
        unseen = (time - tracks.ends.times) / self._evidence.clock.fps
        awaited = unseen <= tracks.seconds.clip(max=RESERVED)
        return awaited[:, None] & (runs.firsts <= tracks.ends.times[:, None])

    def _extend(self, ids: np.ndarray, runs: Tracklets, time: int) -> None:
        clock, tracks = self._evidence.clock, self._tracks
        rows = rows_of(ids, self._ids)
        kept = waiting((time - tracks.ends.times) / clock.fps, tracks.seconds) | bool(self._count)
        kept[rows[rows >= 0]] = False
        self._tracks = Tracklets.concatenate([tracks[kept], runs.after(tracks, rows, clock)])
        self._ids = np.append(self._ids[kept], ids)
