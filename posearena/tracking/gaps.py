"""Which missing joints of a track are interpolated. All lengths are in frames."""

import numpy as np

LONGEST_ABSENCE = 6  # A person who is gone for longer is taken to be out of sight.
LONGEST_GAP = 10  # For one joint of a person who is there.
_OVERHANG = 1  # A joint outlasts its detections by this much, while its person is there.
_END = 3


def fillable(seen: np.ndarray) -> np.ndarray:
    """(T, K) the joints that were `seen`, and those that lie in a gap short enough to fill."""
    person = seen.max(axis=1, keepdims=True)
    # Someone first seen just after the video begins was more likely missed than absent.
    for frames in person, person[::-1]:
        frames[:_END] |= frames[: _END + 1].any()
    there = np.add(*_distances(person)) <= LONGEST_ABSENCE + 1
    since, until = _distances(seen)
    return there & ((since + until <= LONGEST_GAP + 1) | (np.minimum(since, until) <= _OVERHANG))


def _distances(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (T, K) booleans, the frames since the last true one and until the next, or infinity."""
    times = np.arange(len(seen))[:, None]
    last = np.maximum.accumulate(np.where(seen, times, -np.inf))
    following = np.minimum.accumulate(np.where(seen, times, np.inf)[::-1])[::-1]
    return times - last, following - times
