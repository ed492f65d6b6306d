"""Track stitching: identities across occlusions that last longer than the graph's edges reach.

A track that begins is matched to one that has ended, if steady motion explains the difference.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from posearena.structures import Poses
from posearena.structures.means import known_mean
from posearena.tracking.blocks import Track, blocks
from posearena.tracking.frame import length

LONGEST_OCCLUSION = 36  # Frames.
_LONGEST_OVERLAP = 8  # Frames in which both halves of a broken track may have joints.
_TOLERANCE = 0.2  # Person sizes,
_TOLERANCE_PER_FRAME = 0.01  # and how it grows while the person is hidden.
_END_FRAMES = 8  # The frames at each end of a track that give its pose and velocity there.
_SHORTEST = 2


class _End(NamedTuple):
    time: float
    joints: np.ndarray
    velocity: np.ndarray


def stitched(stream: Iterable[Poses]) -> Iterator[Poses]:
    """The same frames, in which a person who returns has their old track id again."""
    alias: dict[int, int] = {}
    for block in blocks(stream):
        parts = list(block.tracks())
        alias = {part.id: alias.get(part.id, part.id) for part in parts}
        matches = dict(_matches(_merged(parts, alias), block.own))
        for part in alias:
            while alias[part] in matches:
                alias[part] = matches[alias[part]]
        yield from block.poses(_merged(parts, alias))


def _merged(parts: list[Track], alias: dict[int, int]) -> list[Track]:
    """A track for each alias. Where its parts overlap, the higher-scoring joint counts."""
    tracks: dict[int, Track] = {}
    for part in parts:
        id = alias[part.id]
        if (other := tracks.get(id)) is not None:
            joints = np.where((part.scores > other.scores)[..., None], part.joints, other.joints)
            part = Track(id, joints, np.maximum(part.scores, other.scores))
        tracks[id] = replace(part, id=id)
    return list(tracks.values())


def _matches(tracks: list[Track], births: range) -> Iterator[tuple[int, int]]:
    """Pairs of a later and an earlier track's id, each end used once, the best match first."""
    tracks = [track for track in tracks if len(track.seen) >= _SHORTEST]
    end = cache(lambda track: _end(track, track.seen[-_END_FRAMES:]))
    start = cache(lambda track: _end(track, track.seen[:_END_FRAMES]))
    options = [
        (_mismatch(end(earlier), start(later), max(earlier.size, later.size)), earlier.id, later.id)
        for later in tracks
        if later.seen[0] in births
        for earlier in tracks
        if earlier.seen[0] < later.seen[0]
        and -_LONGEST_OVERLAP <= later.seen[0] - earlier.seen[-1] - 1 <= LONGEST_OCCLUSION
    ]
    ended, begun = set(), set()
    for _, earlier, later in sorted(option for option in options if option[0] < 1):
        if earlier not in ended and later not in begun:
            ended.add(earlier)
            begun.add(later)
            yield later, earlier


def _mismatch(end: _End, start: _End, size: float) -> float:
    """How far `start` is from where `end` was heading, in tolerances; NaN if unknown."""
    hidden = start.time - end.time
    expected = end.joints + hidden * (end.velocity + start.velocity) / 2
    miss = known_mean(length(start.joints - expected), 0) / size
    return float(miss / (_TOLERANCE + _TOLERANCE_PER_FRAME * max(hidden - _END_FRAMES, 0)))


def _end(track: Track, times: np.ndarray) -> _End:
    """The least-squares fit of one pose in steady motion to the track at these frames."""
    joints, seen = track.joints[times], track.scores[times] > 0
    when = np.where(seen, times[:, None], np.nan)
    middles, pose = known_mean(when, 0), known_mean(joints, 0)
    lags = np.nan_to_num(when - middles)[..., None]
    velocity = np.nansum(lags * (joints - pose), axis=(0, 1)) / ((lags**2).sum() + 1)
    return _End(times.mean(), pose + (times.mean() - middles)[:, None] * velocity, velocity)
