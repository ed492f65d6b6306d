"""Linking tracklets by sweeps through the video.

Wherever a tracklet begins, every track that has a gap there is cut in two. The heads are matched to
the tails afresh, each judged as a whole. So a mistake is undone once more of the track is known.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from posearena.tracking.assignment import assign
from posearena.tracking.evidence.model import Evidence
from posearena.tracking.evidence.trails import Trails
from posearena.tracking.joining.priors import FORCE, clutter, waiting
from posearena.tracking.joining.tracklets import Tracklets


class Links(NamedTuple):
    """For each of N tracklets: the one before it or -1, and `Matches`' margin and rival."""

    before: np.ndarray
    margins: np.ndarray
    rivals: np.ndarray


def inverse(before: np.ndarray) -> np.ndarray:
    """(N,) the tracklet after each, or -1."""
    after = np.full(len(before) + 1, -1)
    after[before] = np.arange(len(before))
    return after[:-1]


@dataclass(frozen=True)
class Sweep:
    """One pass from the first frame to the last.

    Attributes:
        matched: (N,) the tracklet that the matcher put before each.
        loyalty: Log-odds for those links.
        count: The most tracks. No more tracklets than this may share a frame.
    """

    tracklets: Tracklets
    matched: np.ndarray
    evidence: Evidence
    loyalty: float
    count: int | None = None

    def there_and_back(self, before: np.ndarray) -> np.ndarray:
        """(N,) the tracklet before each, after a sweep forwards and one backwards."""
        back = replace(self, tracklets=self.tracklets.reversed(), matched=inverse(self.matched))
        return inverse(back(inverse(self(before).before)).before)

    def __call__(self, before: np.ndarray) -> Links:
        """Better links than these."""
        clock, ends, firsts = self.evidence.clock, self.tracklets.ends, self.tracklets.firsts
        links = Links(before.copy(), np.full(len(before), np.inf), np.full(len(before), -1))
        before, after = links.before, np.append(inverse(before), -1)
        groups = self._groups()
        heads, (tails, remaining) = ends[np.arange(len(ends))], self._tails(after)
        seconds, newest = self.tracklets.seconds.copy(), firsts[:0]  # Each track's, so far.
        for group in groups:
            time = firsts[group[0]]
            ages = (time - ends.times[newest]) / clock.fps
            if not self.count:
                kept = waiting(ages, seconds[newest]) | (after[newest] >= 0)
                newest, ages = newest[kept], ages[kept]
            rows = newest[ages > 0]
            later = after[rows][after[rows] >= 0]
            columns = np.append(group, later[firsts[later] > time])
            odds = self.evidence.odds(heads[rows], tails[columns], backwards=True)
            odds -= clutter(seconds[rows, None]) + clutter(remaining[columns])
            odds += self.loyalty * (rows[:, None] == self.matched[columns])
            if self.count:
                # Each tracklet that begins must have a head, or one of the identities still unused.
                unused = np.zeros((min(self.count - len(newest), len(group)), len(columns)))
                odds = np.vstack([odds + FORCE, unused + FORCE * (firsts[columns] == time)])
                odds[:, : len(group)] += FORCE
            spare = len(odds) - len(rows)
            matches, names = assign(odds, spare), np.append(rows, np.full(spare + 1, -1))
            before[columns], links.rivals[columns] = names[matches.rows], names[matches.rivals]
            links.margins[columns] = matches.margins
            after[rows] = -1
            after[before[columns]] = columns
            linked = group[before[group] >= 0]
            heads.put(linked, heads[before[linked]].then(ends[linked], clock))
            seconds[linked] += seconds[before[linked]]
            newest = np.append(newest[(after[newest] < 0) | (firsts[after[newest]] > time)], group)
        return links

    def _groups(self) -> list[np.ndarray]:
        firsts = self.tracklets.firsts
        order = firsts.argsort(kind="stable")
        return np.split(order, np.flatnonzero(np.diff(firsts[order])) + 1)

    def _tails(self, after: np.ndarray) -> tuple[Trails, np.ndarray]:
        """The trail backwards from each tracklet's first frame, through all that follow it.

        Also returns the seconds in each.
        """
        starts = self.tracklets.starts
        tails, seconds = starts[np.arange(len(starts))], self.tracklets.seconds.copy()
        for group in self._groups()[::-1]:
            if len(own := group[after[group] >= 0]):
                tails.put(own, tails[after[own]].then(starts[own], self.evidence.clock))
                seconds[own] += seconds[after[own]]
        return tails, seconds
