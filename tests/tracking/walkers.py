"""Seeded people in steady motion, and a detector's view of them."""

from dataclasses import replace

import cv2
import numpy as np

from posearena.drawing.figures import FIGURE, Figure
from posearena.structures import COCO, Poses
from posearena.structures.boxes import extents
from posearena.tracking import Frame, Tracker


def walkers(frames, starts, velocities, skeleton=COCO, height=200):
    """(T, N, K, 2) true joints."""
    rng = np.random.default_rng(0)
    figures = [Figure.random(rng, height) for _ in starts]
    bodies = [[list(map(f.points(t).get, FIGURE.joints)) for f in figures] for t in range(frames)]
    places = np.array(starts) + np.arange(frames)[:, None, None] * np.array(velocities)
    return (np.array(bodies)[..., :2] + places[:, :, None])[:, :, skeleton.positions_in(FIGURE)]


def side_by_side(frames, people=2, skeleton=COCO):
    starts = [(200 + 260 * (n % 6), 200 + 300 * (n // 6)) for n in range(people)]
    return walkers(frames, starts, [(2, 0)] * people, skeleton)


def detect(joints, noise=2.0, score=0.8, seed=0):
    """A `Frame` for each of (T, N, K, 2) joints, jittered and shuffled. NaN is not detected."""
    rng, frames = np.random.default_rng(seed), []
    for people in joints:
        found = rng.permutation(people + rng.normal(0, noise, people.shape))
        scores = score * rng.uniform(0.8, 1.2, found.shape[:2]) * np.isfinite(found[..., 0])
        frames.append(Frame(Poses(found, scores, scores.mean(axis=1))[scores.any(axis=1)]))
    return frames


def filmed(joints, colours, shifts=None):
    """`detect`'s frames with boxes and pictures, from a camera that has (T, 2) `shifts`."""
    floor = np.random.default_rng(0).integers(90, 130, (40, 64, 1), np.uint8).repeat(3, axis=2)
    floor = cv2.resize(floor, (480, 300), interpolation=cv2.INTER_CUBIC)
    shifts = np.zeros((len(joints), 2), int) if shifts is None else shifts
    joints, frames = joints + shifts[:, None, None], []
    for frame, people, shift in zip(detect(joints, noise=1), joints, shifts, strict=True):
        image = np.roll(floor, shift[::-1], (0, 1))
        for person, colour in zip(people, colours, strict=True):
            if np.isfinite(person).all():
                cv2.polylines(image, person[COCO.limb_ends].astype(np.int32), False, colour, 7)
        spans = extents(frame.poses.joints) + np.array([-5, -5, 5, 5])
        frames.append(Frame(replace(frame.poses, boxes=spans), image=image))
    return frames


def run(frames, skeleton=COCO, fps=30, **settings):
    return list(Tracker(**settings)(frames, skeleton, fps))


def by_track(tracked):
    """(T, tracks, K, 2) joints, NaN where a track has none."""
    count = 1 + max(id for poses in tracked for id in poses.track_ids)
    joints = np.full((len(tracked), count, *tracked[0].joints.shape[1:]), np.nan)
    for time, poses in enumerate(tracked):
        assert len(set(poses.track_ids)) == len(poses)
        joints[time, poses.track_ids] = poses.joints
    return joints


def errors(tracked, truth):
    """(T, N, K) pixels from each person to their track. There must be one track for each."""
    joints = by_track(tracked)
    assert joints.shape == truth.shape
    distances = np.linalg.norm(joints[:, None] - truth[:, :, None], axis=-1)
    tracks = np.nanmean(distances, axis=(0, 3)).argmin(axis=1)
    assert len(set(tracks)) == len(tracks)
    return distances[:, np.arange(len(tracks)), tracks]
