"""Print the figures of docs/tracker.md: python -m bench.identities SEQUENCES MODEL [SECTION ...]

SEQUENCES and MODEL are as for bench.pedestrians with --no-mirror, whose poses this shares. The
sections are `hour`, `doubts`, `left_out`, `blank` and `shaken`. Times are CPU time.
"""

import resource
import shutil
import sys
import time
from collections import defaultdict, deque
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice, pairwise, product, repeat
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import linear_sum_assignment

import posearena
from bench.pedestrians import FOLDER, cached, digest, write
from posearena.formats.footage import footage_of
from posearena.formats.mot.folders import TRUTH
from posearena.formats.mot.rows import read_rows
from posearena.inference.tracked.detections import detected
from posearena.structures import COCO
from posearena.structures.boxes import box_iou
from posearena.structures.geometry import Affine
from posearena.tracking import Tracker

# Two constants that moved the scores much, each at its shipped value and at one other.
GRID = {
    "evidence.model.EDGE_ODDS": (2.5, 1.0),
    "cleaning.tracks.LONGEST_HIDING": (2.0, 1.0),
}
LASTING, NEAR = 0.3, 1.0  # Seconds: for a track to count as a person's, and to find a switch.
SHAKE = 20  # Pixels.


def detections(model, video):
    estimator = posearena.load_estimator(model, mirror=False)
    images = ((image, video.boxes[n]) for n, (_, image) in enumerate(video.frames([])))
    return [replace(frame, image=None) for frame in detected(estimator, images, shares_boxes=True)]


def frames(video, found):
    pairs = zip(found, video.frames([]), strict=True)
    return (replace(frame, image=image) for frame, (_, image) in pairs)


def scores(truth, folder):
    metrics = posearena.evaluate(truth, folder).metrics
    return ", ".join(f"{key} {metrics[key]:.3g}" for key in ("hota", "idf1", "mota", "switches"))


def hour(truth, videos):
    """The longest video over and over. The shorter run is first, as the peak only rises."""
    video, found = max(videos, key=lambda pair: len(pair[1]))
    for minutes in 6, 60:
        count = round(60 * minutes * video.fps)
        looped = islice(chain.from_iterable(map(frames, repeat(video), repeat(found))), count)
        start = time.process_time()
        deque(Tracker()(looped, COCO, video.fps), 0)
        seconds, peak = time.process_time() - start, resource.getrusage(0).ru_maxrss / 1024
        print(f"{minutes} minutes, {count:,} frames: {seconds:.0f} s, peak memory {peak:.0f} MiB")


def switches(video, tracked):
    """Where a person goes from one lasting track to another: the two frames, and the two ids."""
    truth, seen = read_rows(video.sequence.path / TRUTH), defaultdict(list)
    for frame, poses in enumerate(tracked):
        true = truth[(truth.frames == frame + 1) & (truth.scores > 0)]
        overlaps = box_iou(poses.scored_boxes[:, None, :4], true.boxes - 1)
        overlaps *= overlaps >= 0.5
        for pose, person in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[pose, person]:
                seen[true.ids[person]].append((frame, poses.track_ids[pose]))
    for own in seen.values():
        runs = [list(run) for _, run in groupby(own, lambda pair: pair[1])]
        for before, after in pairwise(run for run in runs if len(run) >= LASTING * video.fps):
            if before[0][1] != after[0][1]:
                yield before[-1][0], after[0][0], {before[0][1], after[0][1]}


def doubts(truth, videos):
    """A moment finds a switch if it is near in time, and names one of its tracks."""
    for online in False, True:
        listed, total = [], 0
        for video, found in videos:
            tracks = Tracker(online=online)(frames(video, found), COCO, video.fps)
            real, near = list(enumerate(switches(video, list(tracks)), total)), NEAR * video.fps
            total += len(real)
            for moment in tracks.doubts:
                frame, named = moment.frame, set(moment.track_ids)
                hits = {
                    n for n, (a, b, ids) in real if a - near <= frame <= b + near and ids & named
                }
                listed.append((moment.doubt, hits))
        for least in 0.4, 0.2, 0.1, 0:
            hits = [own for doubt, own in listed if doubt >= least]
            print(
                f"{online=}, doubt from {least}: {len(hits)} moments, {sum(map(bool, hits))} at a "
                f"switch; they find {len(set().union(*hits))} of {total}"
            )


def left_out(truth, videos):
    """Each video is tracked with the constants that give the other two their best mean HOTA."""
    hotas, held_out = {}, FOLDER / "left-out"
    for values in product(*GRID.values()):
        folder = FOLDER / "-".join(map(str, values))
        with ExitStack() as patches:
            for name, value in zip(GRID, values, strict=True):
                patches.enter_context(patch(f"posearena.tracking.{name}", value))
            for video, found in videos:
                write(folder, video, Tracker()(frames(video, found), COCO, video.fps))
        sequences = posearena.evaluate(truth, folder).sequences
        hotas[folder] = {name: own["hota"] for name, own in sequences.items()}
        print(values, scores(truth, folder), flush=True)
    held_out.mkdir(exist_ok=True)
    for video, _ in videos:
        best = max(hotas, key=lambda each: sum(hotas[each].values()) - hotas[each][video.name])
        shutil.copy(best / f"{video.name}.txt", held_out)
        print(f"{video.name} gets {best.name}")
    print("Left out:", scores(truth, held_out))


def blank(truth, videos):
    """Every picture is the median of its video, so that a look shows only where its body is."""
    for appearance in True, False:
        for video, found in videos:
            images = [image for _, image in islice(video.frames([]), 0, None, len(found) // 20)]
            empty = np.median(images, axis=0).astype(np.uint8)
            shown = (replace(frame, image=empty) for frame in found)
            write(FOLDER / "blank", video, Tracker(appearance=appearance)(shown, COCO, video.fps))
        print(f"{appearance=}:", scores(truth, FOLDER / "blank"), flush=True)


def shaken(truth, videos):
    """Each picture and its detections are shifted at random, and the tracks shifted back."""

    def moved(frame, shift):
        image, boxes = shift.image(frame.image, frame.image.shape[1::-1]), frame.boxes
        poses = shift.poses(frame.poses)
        return replace(frame, poses=poses, image=image, boxes=shift.scored_boxes(boxes))

    for follows in True, False:
        with ExitStack() as patches:
            if not follows:
                patches.enter_context(
                    patch("posearena.tracking.evidence.flow.Flow.pan", return_value=np.zeros(2))
                )
            for video, found in videos:
                steps = np.random.default_rng(0).uniform(-SHAKE, SHAKE, (len(found), 2)) / 2
                shifts = [Affine.shift(*step) for step in steps]
                tracks = Tracker()(map(moved, frames(video, found), shifts), COCO, video.fps)
                back = (s.inverse().poses(p) for s, p in zip(shifts, tracks, strict=True))
                write(FOLDER / "shaken", video, back)
        print(f"Camera followed: {follows};", scores(truth, FOLDER / "shaken"), flush=True)


if __name__ == "__main__":
    truth, model = map(Path, sys.argv[1:3])
    weights, videos = digest(model / "model.ckpt" if model.is_dir() else model), []
    for video in (each.with_boxes(None, needed=True) for each in footage_of(truth)):
        key = weights, False, digest(video.boxes.path)
        videos.append((video, cached(key, partial(detections, model, video))))
    for section in hour, doubts, left_out, blank, shaken:
        if section.__name__ in sys.argv[3:] or not sys.argv[3:]:
            section(truth, videos)
