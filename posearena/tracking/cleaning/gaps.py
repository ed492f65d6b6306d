"""Which missing joints and boxes of a track are interpolated. All lengths are in seconds."""

import numpy as np

from posearena.tracking.clock import Clock

LONGEST_ABSENCE = 0.2  # A person who is gone for longer is taken to be out of sight.
LONGEST_HIDING = 2.0  # Their box, unlike their limbs, can be told for this long.
LONGEST_GAP = 0.33  # For one joint of a person who is there.
_OVERHANG = 0.03  # A joint outlasts its detections by this much, while its person is there.
_END = 0.1


def fillable(seen: np.ndarray, clock: Clock) -> np.ndarray:
    """(T, K) the joints that were `seen`, and those that lie in a gap short enough to fill."""
    person, end = seen.max(axis=1, keepdims=True), clock.frames(_END)
    # Someone first seen just after the video begins was more likely missed than absent.
    for frames in person, person[::-1]:
        frames[:end] |= frames[: end + 1].any()
    near = np.minimum(*_distances(seen)) <= clock.frames(_OVERHANG)
    return bridged(person, LONGEST_ABSENCE, clock) & (bridged(seen, LONGEST_GAP, clock) | near)


def bridged(seen: np.ndarray, seconds: float, clock: Clock) -> np.ndarray:
    """(T, K) booleans, with the gaps of up to this length closed."""
    return np.add(*_distances(seen)) <= clock.frames(seconds) + 1


def _distances(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (T, K) booleans, the frames since the last true one and until the next, or infinity."""
    times = np.arange(len(seen))[:, None]
    last = np.maximum.accumulate(np.where(seen, times, -np.inf))
    following = np.minimum.accumulate(np.where(seen, times, np.inf)[::-1])[::-1]
    return times - last, following - times
