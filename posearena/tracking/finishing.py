"""The last stage: drop weak tracks and wild joints; then smooth, and fill short gaps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from posearena.structures import Poses
from posearena.tracking.blocks import Track, blocks
from posearena.tracking.frame import Gauge
from posearena.tracking.smoothing import smooth

WEAK = 0.0
LEAST_EVIDENCE = 4.0
WILD = 1.0
LONGEST_ABSENCE = 6  # Frames. A person who is gone for longer is taken to be out of sight.
LONGEST_GAP = 10
OVERHANG = 1
END = 3


def finished(stream: Iterable[Poses], smoothed: bool) -> Iterator[Poses]:
    """The same frames, with tracks numbered from 0 in order of appearance."""
    gauge, numbers = Gauge(), count()
    number_of: dict[int, int] = {}
    for block in blocks(stream):
        for time in block.own:
            gauge.update(block.frames[time])
        tracks = [track for track in block.tracks() if _is_convincing(track, gauge)]
        tracks.sort(key=lambda track: track.seen[0])
        number_of = {t.id: number_of[t.id] if t.id in number_of else next(numbers) for t in tracks}
        numbered = [replace(track, id=number_of[track.id]) for track in tracks]
        yield from block.poses([_cleaned(track, gauge, smoothed) for track in numbered])


def _is_convincing(track: Track, gauge: Gauge) -> bool:
    strengths = track.scores[track.seen].sum(axis=1) / (gauge.score * gauge.joints)
    return (strengths - WEAK).sum() >= min(LEAST_EVIDENCE, 0.2 * len(track.scores))


def _cleaned(track: Track, gauge: Gauge, smoothed: bool) -> Track:
    fitted, misses = smooth(track.joints, track.scores, track.size or gauge.size)
    scores = track.scores * (misses < WILD)
    shown = _fillable(scores > 0) if smoothed else scores > 0
    joints = np.where(shown[..., None], fitted if smoothed else track.joints, np.nan)
    return Track(track.id, joints, scores)


def _distances(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (T, K) booleans, the frames since the last true one and until the next, or infinity."""
    times = np.arange(len(seen))[:, None]
    last = np.maximum.accumulate(np.where(seen, times, -np.inf))
    following = np.minimum.accumulate(np.where(seen, times, np.inf)[::-1])[::-1]
    return times - last, following - times


def _fillable(seen: np.ndarray) -> np.ndarray:
    """(T, K) the joints that were seen, and those that surely were there."""
    person = seen.any(axis=1, keepdims=True)
    # Someone first seen just after the video begins was more likely missed than absent.
    person[:END] |= person[: END + 1].any()
    person[len(person) - END :] |= person[-END - 1 :].any()
    there = np.add(*_distances(person)) <= LONGEST_ABSENCE + 1
    since, until = _distances(seen)
    return there & ((since + until <= LONGEST_GAP + 1) | (np.minimum(since, until) <= OVERHANG))
