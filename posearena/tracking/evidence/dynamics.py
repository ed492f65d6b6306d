"""How far this video's bodies stray from steady motion, by the time that has passed.

Lengths are in body sizes. The three channels are x, y and the log of the size.
"""

import numpy as np

from posearena.tracking.clock import Clock

LONGEST_LAG = 3.0  # Seconds. Beyond it, the spread is taken to grow as in a random walk.
_LAGS = 7
_CARRIES = np.linspace(0, 1, 5)  # The shares of its velocity that a body may keep.
_MOST_EXAMPLES = 2000  # For each lag.
# What is assumed before anything is learnt: a detection's error, the speed a second, and the share
# of that by which a known velocity misses.
_NOISE, _SPEED, _UNSTEADY = 0.04, np.array([1.0, 1.0, 0.2]), 0.4
_PRIOR_WEIGHT = 5.0  # In independent examples.
_LEAST_SPREAD = 0.005
WIDENING = 1.3  # From a mean miss to the scale of a Student's t,
_FREEDOM = 4.0  # of so many degrees of freedom.
_TURNING = 0.2  # Of the way that a body is expected to go, which adds to the spread.
# Examples come from bodies in plain view. One that is not may have done anything, with this chance.
SURPRISE = 0.01
_JOLT, _WANDERING, _SCENE = np.array([0.15, 0.15, 0.2]), np.array([0.7, 0.7, 0.05]), 4.0
_FAR = np.log(1e9)


class Dynamics:
    """For each lag and channel, the share of a velocity that lasts, and the spread about that."""

    def __init__(self, clock: Clock) -> None:
        self._fps, self._rng = clock.fps, np.random.default_rng(0)
        longest = clock.frames(LONGEST_LAG)
        self.lags = np.unique(np.geomspace(1, longest, _LAGS).round().astype(int))
        self._knots = np.append(np.log(self.lags), np.log(longest) + _FAR)
        self._examples, self._lots = [np.zeros((0, 2, 3))] * _LAGS, [np.zeros(0)] * _LAGS
        self._table = self._fitted()

    def learn(self, examples: list[np.ndarray]) -> None:
        """Take (E, 2, 3) more for each lag: the step at a steady velocity, and the step made."""
        for n, new in enumerate(examples):
            # Those with the lowest lots are an even sample of the whole video.
            lots = np.append(self._lots[n], self._rng.random(len(new)))
            kept = lots.argsort()[:_MOST_EXAMPLES]
            self._examples[n], self._lots[n] = np.vstack([self._examples[n], new])[kept], lots[kept]
        self._table = self._fitted()

    def _fitted(self) -> np.ndarray:
        """(knots, 3, 3) logs of the frames that a velocity counts for, and of two variances.

        Those are with the velocity known, and what more without. Each lag starts from the one
        before, and moves as far as its examples warrant.
        """
        carry, ratios, rows = np.ones(3), np.ones((2, 3)), []
        for lag, examples in zip(self.lags, self._examples, strict=False):
            assumed = np.hypot(_NOISE, np.outer([_UNSTEADY, 1], _SPEED) * lag / self._fps)
            if count := len(examples):
                misses = abs(examples[:, 1] - _CARRIES[:, None, None] * examples[:, 0]).mean(axis=1)
                found = np.hypot([misses.min(axis=0), misses[0]], _LEAST_SPREAD)
                trust = count / (count + _PRIOR_WEIGHT * max(lag, self._fps / 4))
                carry += trust * (_CARRIES[misses.argmin(axis=0)] - carry)
                ratios *= (found / assumed / ratios) ** trust
            informed, blind = (ratios * assumed) ** 2
            rows.append([carry * lag, informed, (blind - informed).clip(0)])
        table = np.log(np.array(rows) + 1e-12)
        return np.vstack([table, table[-1:] + _FAR * np.array([[0], [1], [1]])])

    def log_density(
        self, steps: np.ndarray, velocities: np.ndarray, maturity: np.ndarray, lags: np.ndarray
    ) -> np.ndarray:
        """(...) of (..., 3) steps in `lags` frames, from bodies with (..., 3) velocities."""
        place = np.interp(np.log(lags), self._knots, np.arange(len(self._knots), dtype=float))
        below = place.astype(int)
        share = (place - below)[..., None, None]
        row = np.exp((1 - share) * self._table[below] + share * self._table[below + 1])
        expected = row[..., 0, :] * velocities
        variances = row[..., 1, :] + (1 - maturity[..., None]) * row[..., 2, :]
        return _student(steps - expected, WIDENING**2 * variances + (_TURNING * expected) ** 2)

    def with_surprises(
        self, log_density: np.ndarray, steps: np.ndarray, lags: np.ndarray
    ) -> np.ndarray:
        """The mixture with bodies that go anywhere, as far as a scene is wide."""
        seconds = lags / self._fps
        spreads = _JOLT + _WANDERING * seconds.clip(max=_SCENE)[..., None]
        chance = SURPRISE + (1 - SURPRISE) * seconds**2 / (seconds**2 + (2 * LONGEST_LAG) ** 2)
        surprising = np.log(chance) + _student(steps, spreads**2)
        return np.logaddexp(np.log1p(-chance) + log_density, surprising)


def _student(misses: np.ndarray, variances: np.ndarray) -> np.ndarray:
    squares = np.vecdot(misses, misses / variances)
    volumes = (2 * np.pi) ** 3 * variances[..., 0] * variances[..., 1] * variances[..., 2]
    return -np.log(volumes) / 2 - (_FREEDOM + 3) / 2 * np.log1p(squares / _FREEDOM)
