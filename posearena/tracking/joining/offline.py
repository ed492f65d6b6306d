"""Joining tracklets into tracks once the whole video is known. The poses wait in a file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from posearena.structures import Poses
from posearena.tracking.doubts import Doubts
from posearena.tracking.evidence.model import Evidence
from posearena.tracking.frame import NO_TRACK, Steadied
from posearena.tracking.joining.priors import LEAST_SECONDS, loyalty
from posearena.tracking.joining.sweeps import Links, Sweep
from posearena.tracking.joining.tracklets import Cutter, Tracklets
from posearena.tracking.sightings import Sighting

LEAST_SHARE = 0.2  # Of a video that is too short for `LEAST_SECONDS`.


def joined(
    sightings: Iterable[Sighting], evidence: Evidence, count: int | None, doubts: Doubts
) -> Iterator[Steadied]:
    """Each frame's poses, with tracks numbered from 0 in order of appearance, or `NO_TRACK`.

    There must be a frame.
    """
    cutter = Cutter(evidence.clock)
    with TemporaryFile() as file:
        for sighting in sightings:
            _write(file, sighting, cutter.add(sighting))
        frames = sighting.time + 1
        evidence.learn()
        tracks, spans = _tracks(
            *cutter.finish(), evidence, loyalty(sighting), frames, count, doubts
        )
        file.seek(0)
        for time in range(frames):
            poses, camera, own = _read(file, sighting.poses)
            shown = (spans[own, 0] <= time) & (time <= spans[own, 1])
            yield Steadied(replace(poses, track_ids=np.where(shown, tracks[own], NO_TRACK)), camera)


def _tracks(
    tracklets: Tracklets,
    matched: np.ndarray,
    evidence: Evidence,
    loyalty: float,
    frames: int,
    count: int | None,
    doubts: Doubts,
) -> tuple[np.ndarray, np.ndarray]:
    """(N,) each tracklet's track, and (N, 2) its first and last frame in that."""
    spans = np.column_stack([tracklets.firsts, tracklets.ends.times])
    tracks = np.full(len(spans), NO_TRACK)
    if not len(spans):
        return tracks, spans
    sweep = Sweep(tracklets, matched, evidence, loyalty)
    before = sweep.there_and_back(matched)
    roots = _roots(before)
    seconds = np.bincount(roots, tracklets.seconds)[roots]
    real = seconds >= min(LEAST_SECONDS, LEAST_SHARE * frames / evidence.clock.fps)
    if count:
        real &= _make_room(spans, np.argsort(-seconds, kind="stable"), count)
    if not real.any():
        return tracks, spans
    # The last sweep is without the false alarms, so that its doubts are about real tracks.
    kept = np.flatnonzero(real)
    kept = kept[spans[kept, 0].argsort(kind="stable")]
    renumbered = np.full(len(spans) + 1, -1)
    renumbered[kept] = np.arange(len(kept))
    tracklets = tracklets[kept]
    tracklets.starts.times[:], tracklets.ends.times[:] = -spans[kept, 0], spans[kept, 1]
    sweep = Sweep(tracklets, renumbered[matched[kept]], evidence, loyalty, count)
    before = renumbered[before[kept]]
    links = sweep(sweep.there_and_back(before) if count else before)
    tracks[kept] = np.unique(_roots(links.before), return_inverse=True)[1]
    _note(doubts, links, tracks[kept], spans[kept])
    return tracks, spans


def _roots(before: np.ndarray) -> np.ndarray:
    """(N,) the first tracklet of each one's track."""
    roots = np.where(before < 0, np.arange(len(before)), before)
    while (roots[roots] != roots).any():
        roots = roots[roots]
    return roots


def _make_room(spans: np.ndarray, order: np.ndarray, count: int) -> np.ndarray:
    """Trim (N, 2) spans in place, so that at most `count` share a frame. Returns those left.

    Each in `order` keeps its start or its end, as far as there is room. One that is surplus both
    before and after a gap is not the body that was hidden in it.
    """
    taken, left = np.zeros(spans.max() + 1, np.int64), np.zeros(len(spans), bool)
    for row in order:
        first, last = spans[row]
        full = np.hstack([-1, np.flatnonzero(taken[first : last + 1] >= count), last - first + 1])
        widest = 0 if full[1] - full[0] >= full[-1] - full[-2] else len(full) - 2
        start, stop = first + full[widest] + 1, first + full[widest + 1]
        taken[start:stop] += 1
        spans[row], left[row] = (start, stop - 1), start < stop
    return left


def _note(doubts: Doubts, links: Links, tracks: np.ndarray, spans: np.ndarray) -> None:
    for row, (before, margin, rival) in enumerate(zip(*links, strict=True)):
        unseen = None if before < 0 else spans[row, 0] - spans[before, 1] - 1
        doubts.add(spans[row, 0], tracks[row], None if rival < 0 else tracks[rival], margin, unseen)


def _write(file: IO[bytes], sighting: Sighting, tracklets: np.ndarray) -> None:
    poses = sighting.poses
    boxes = np.zeros((len(poses), 4)) if poses.boxes is None else poses.boxes
    joints = poses.joints[..., 0], poses.joints[..., 1], poses.joint_scores
    rows = np.column_stack([tracklets, boxes, *joints])
    file.write(np.hstack([len(rows), sighting.camera, rows.ravel()], dtype=float).tobytes())


def _read(file: IO[bytes], like: Poses) -> tuple[Poses, np.ndarray, np.ndarray]:
    """The next frame's poses, camera and tracklets."""
    header, width = np.frombuffer(file.read(24)), 5 + 3 * like.joints.shape[1]
    rows = np.frombuffer(file.read(8 * width * int(header[0]))).reshape(-1, width)
    x, y, scores = np.split(rows[:, 5:], 3, axis=1)
    boxes = None if like.boxes is None else rows[:, 1:5]
    poses = Poses(np.stack([x, y], axis=2), scores, scores.mean(axis=1), boxes)
    return poses, header[1:], rows[:, 0].astype(np.int64)
