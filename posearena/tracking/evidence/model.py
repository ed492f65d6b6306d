"""The odds that two trails are one body's, by what has been learnt of this video so far."""

import numpy as np

from posearena.tracking.clock import Clock
from posearena.tracking.evidence.appearance import Appearance
from posearena.tracking.evidence.dynamics import Dynamics
from posearena.tracking.evidence.samples import SPAN, Samples
from posearena.tracking.evidence.trails import Courses, Trails

# The odds of a link fall with the time unseen, until they are about even at a second, and are level
# after `LONG_AGO` seconds.
LONG_AGO = 10.0
# Bodies come and go at the picture's edge. So for one that is unseen for longer than a blink, these
# log-odds are added, and these taken off for each end that is at the edge.
INSIDE_ODDS, EDGE_ODDS, _BLINK = 1.5, 2.5, 0.1
MATURE = 0.6  # Only trails with this maturity teach motion.
_LONGEST_WAIT = 20.0  # Seconds between lessons, which come more often at first.


class Evidence:
    """It learns from chains: sightings that followed each other with no rival near."""

    def __init__(self, clock: Clock) -> None:
        self.clock, self.dynamics, self.appearance = clock, Dynamics(clock), Appearance()
        self._noted: list[tuple[np.ndarray, Trails, Courses]] = []
        self._time = self._taught = 0

    def odds(self, earlier: Trails, later: Trails, backwards: bool = False) -> np.ndarray:
        """(A, B) log-odds that each of `later` goes on from each of `earlier`.

        `later` are single sightings, or else trails that run `backwards` to their first frame.
        """
        if not (len(earlier) and len(later)):
            return np.zeros((len(earlier), len(later)))
        clock, dynamics = self.clock, self.dynamics
        before, after = (
            earlier.courses(clock)[np.arange(len(earlier))[:, None]],
            later.courses(clock),
        )
        lags = ((-later.times if backwards else later.times) - earlier.times[:, None]).clip(1)
        steps, units = before.steps(after)
        odds = dynamics.log_density(steps, before.velocities / units, before.maturity, lags)
        if backwards:
            back = dynamics.log_density(-steps, after.velocities / units, after.maturity, lags)
            odds += (
                (back - odds) * (after.maturity + 0.1) / (before.maturity + after.maturity + 0.2)
            )
        odds = dynamics.with_surprises(odds, steps, lags)
        seconds, edges = lags / clock.fps, 2 - earlier.inside[:, None] - later.inside
        odds -= np.log(np.minimum(seconds, LONG_AGO))
        odds += (INSIDE_ODDS - EDGE_ODDS * edges) * seconds / (seconds + _BLINK)
        return odds + self.appearance.odds(earlier, later)

    def note(self, chains: np.ndarray, sightings: Trails, trails: Trails) -> None:
        """Take the next frame's N sightings, with the chain and the trail that each now ends."""
        self._noted.append((chains, sightings, trails.courses(self.clock)))
        self._time += 1
        wait = min(self._taught / 2, _LONGEST_WAIT * self.clock.fps)
        if self._time % self.clock.frames(SPAN) == 0 and self._time - self._taught >= wait:
            self.learn()

    def learn(self) -> None:
        """From all that has been noted since the last time."""
        names, seen, courses = zip(*self._noted, strict=True)
        chains, sightings = np.concatenate(names), Trails.concatenate(seen)
        new = sightings.times >= self._taught
        self._noted, self._taught = self._noted[-self.dynamics.lags[-1] :], self._time
        if new.any():
            self._teach_motion(chains, sightings, Courses.concatenate(courses), new)
        if sightings.views[new].any():
            self.appearance.learn(Samples.of(chains[new], sightings[new], self.clock))

    def _teach_motion(
        self, chains: np.ndarray, sightings: Trails, courses: Courses, new: np.ndarray
    ) -> None:
        keys = chains * (self._time + self.dynamics.lags[-1]) + sightings.times
        order, places, examples = keys.argsort(), sightings.courses(self.clock), []
        for lag in self.dynamics.lags:
            found = order[keys.searchsorted(keys - lag, sorter=order)]
            later = new & (keys[found] == keys - lag) & (courses.maturity[found] > MATURE)
            earlier = courses[found[later]]
            steps, units = earlier.steps(places[later])
            examples.append(np.stack([lag * earlier.velocities / units, steps], axis=1))
        self.dynamics.learn(examples)
