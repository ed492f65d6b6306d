"""Print the table of docs/tracking.md: python -m bench.pedestrians SEQUENCES MODEL

SEQUENCES is a folder of MOTChallenge sequences with their truth and a detector's boxes. Every row
tracks those boxes and is scored by TrackEval, and `evaluate` must agree with it.
"""

import argparse
import hashlib
import pickle
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import posearena
from bench.harness import ROOT
from bench.peers.environments import PINS, interpreter, remote
from posearena.files import write_bytes
from posearena.formats.footage import Footage, footage_of
from posearena.formats.mot import MotChallenge
from posearena.formats.mot.folders import TRUTH
from posearena.formats.mot.rows import read_rows
from posearena.formats.origins import Origin, Place
from posearena.inference.tracked.detections import detected
from posearena.structures import COCO, Poses
from posearena.structures.boxes import box_iou
from posearena.tracking import Tracker

FOLDER = ROOT / "runs/bench/pedestrians"
PEERS = {
    "ByteTrack": "ByteTrackTracker",
    "OC-SORT": "OCSORTTracker",
    "BoT-SORT": "BoTSORTTracker",
    "C-BIoU": "CBIoUTracker",
}
GRID = {
    "lost_track_buffer": (30, 90, 180),
    "minimum_consecutive_frames": (1, 2),
    "high_conf_det_threshold": (0.6, 0.8),
}
# Each row's tracker, and the options of the command that runs it from start to end, if one does.
OURS = {
    "posearena": (Tracker(), []),
    "posearena `--online`": (Tracker(online=True), ["--online"]),
    "posearena `--no-appearance`": (Tracker(appearance=False), None),
    "posearena `--tracker hungarian`": (Tracker("hungarian"), None),
}
SHORT_GAP = 1.0  # Seconds.

Tracks = list[np.ndarray]  # Each frame's (N, 5) boxes and track ids.


def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def cached(key: object, work: Callable[[], object]):
    """The networks and the peers take minutes, and do not change with the tracker."""
    file = FOLDER / "cache" / hashlib.sha256(repr(key).encode()).hexdigest()[:20]
    if not file.exists():
        write_bytes(file, pickle.dumps(work()))
    return pickle.loads(file.read_bytes())


def write(folder: Path, video: Footage, tracked: Iterable[Poses]) -> None:
    origin = Origin(COCO, video.path, is_video=True, tracked=True)
    with MotChallenge().pose_writer(folder / f"{video.name}.txt", origin) as add:
        for number, poses in enumerate(tracked):
            add(Place(number, video.path, (0, 0)), poses)


def as_poses(tracks: Tracks) -> Iterator[Poses]:
    for rows in tracks:
        poses = Poses.of_boxes(np.column_stack([rows[:, :4], np.ones(len(rows))]), 1)
        yield replace(poses, track_ids=rows[:, 4].astype(int))


def filled(tracks: Tracks, fps: float) -> Tracks:
    """With each track's short gaps bridged in a straight line."""
    last, frames = {}, [list(rows) for rows in tracks]
    for now, rows in enumerate(tracks):
        for row in rows:
            then, before = last.get(row[4], (now, row))
            for step in range(1, now - then) if now - then <= SHORT_GAP * fps else ():
                frames[then + step].append(before + (row - before) * step / (now - then))
            last[row[4]] = now, row
    return [np.reshape(rows, (-1, 5)) for rows in frames]


def true_identities(video: Footage) -> Tracks:
    """The detector's boxes that match a true one, each with that one's id."""
    truth, tracks = read_rows(video.sequence.path / TRUTH), []
    for frame in range(video.count):
        true, boxes = truth[(truth.frames == frame + 1) & (truth.scores > 0)], video.boxes[frame]
        overlaps = box_iou(boxes[:, None, :4], true.boxes - 1)
        overlaps *= overlaps >= 0.5
        box, person = linear_sum_assignment(overlaps, maximize=True)
        tracks.append(
            np.column_stack([boxes[box, :4], true.ids[person]])[overlaps[box, person] > 0]
        )
    return tracks


class Table:
    def __init__(self, truth: Path, call: Callable) -> None:
        self.truth, self.call = truth, call
        self.videos = [video.with_boxes(None, needed=True) for video in footage_of(truth)]
        if len(self.videos) < 2:
            sys.exit(f"{truth}: give a folder of two sequences or more")
        names = " | ".join(video.name for video in self.videos)
        print(f"| Tracker | HOTA | IDF1 | MOTA | Switches | Frames/s | {names} |")
        print("|---" + "|--:" * (5 + len(self.videos)) + "|")

    def written(self, name: str, tracks: Iterable[Iterable[Poses]]) -> Path:
        folder = FOLDER / "-".join(re.findall(r"\w+", name))
        for video, own in zip(self.videos, tracks, strict=True):
            write(folder, video, own)
        return folder

    def row(self, name: str, folder: Path, speed: str = "") -> None:
        """The last columns have each sequence's HOTA."""
        theirs = self.call("score", self.truth, folder, [video.name for video in self.videos])
        ours = posearena.evaluate(self.truth, folder)
        if any(abs(ours.metrics[key] - value) > 1e-9 for key, value in theirs.items()):
            sys.exit(f"{folder}: TrackEval gives {theirs}, and evaluate {ours.metrics}")
        rates = [f"{theirs[key]:.1f}" for key in ("hota", "idf1", "mota")]
        each = [f"{own['hota']:.1f}" for own in ours.sequences.values()]
        print(
            "|", " | ".join([name, *rates, str(theirs["switches"]), speed, *each]), "|", flush=True
        )

    def box_row(self, name: str, tracks: list[Tracks]) -> None:
        self.row(name, self.written(name, map(as_poses, tracks)))

    def peer(self, name: str, video: Footage, settings: dict, sees: bool) -> Tracks:
        boxes = [video.boxes[frame] for frame in range(video.count)]
        pictures = video.path if name == "BoT-SORT" and sees else None  # For the camera's motion.
        key = PINS["trackers"], name, settings, digest(video.boxes.path), bool(pictures)
        return cached(key, partial(self.call, "track", PEERS[name], settings, boxes, pictures))

    def hota(self, tracks: list[Tracks]) -> float:
        folder = self.written("trial", map(as_poses, tracks))
        return posearena.evaluate(self.truth, folder).metrics["hota"]

    def peer_runs(self, name: str, settings: dict, sees: bool = True) -> list[Tracks]:
        """With any settings but the defaults, it is told each video's true rate."""
        rated = (settings and settings | {"frame_rate": video.fps} for video in self.videos)
        return [self.peer(name, *pair, sees) for pair in zip(self.videos, rated, strict=True)]

    def peers(self) -> None:
        """Settings are chosen on the very videos that they are scored on, which favours a peer."""
        grid = [{}, *(dict(zip(GRID, values, strict=True)) for values in product(*GRID.values()))]
        bridged = {}
        for name in PEERS:
            self.box_row(name, self.peer_runs(name, {}))
            best = max(grid, key=lambda each: self.hota(self.peer_runs(name, each, sees=False)))
            tuned = self.peer_runs(name, best)
            if best:
                self.box_row(f"{name}, tuned", tuned)
            bridged[f"{name}{', tuned' * bool(best)}, gaps filled"] = self.filled(tuned)
        self.box_row(*max(bridged.items(), key=lambda row: self.hota(row[1])))

    def filled(self, tracks: Iterable[Tracks]) -> list[Tracks]:
        return [filled(own, video.fps) for own, video in zip(tracks, self.videos, strict=True)]

    def ceiling(self) -> None:
        self.box_row("True identities, gaps filled", self.filled(map(true_identities, self.videos)))

    def ours(self, model: Path, by_command: bool, mirror: bool) -> None:
        estimator = posearena.load_estimator(model, **{} if mirror else {"mirror": False})
        flags = [] if mirror else ["--no-mirror"]
        weights = digest(model / "model.ckpt" if model.is_dir() else model)

        def detections(video: Footage) -> list:
            images = ((image, video.boxes[n]) for n, (_, image) in enumerate(video.frames([])))
            frames = detected(estimator, images, shares_boxes=True)
            return [replace(frame, image=None) for frame in frames]

        found = [
            cached((weights, mirror, digest(video.boxes.path)), partial(detections, video))
            for video in self.videos
        ]
        for name, (tracker, options) in OURS.items():
            runs = [
                timed(tracker, estimator.skeleton, *pair)
                for pair in zip(self.videos, found, strict=True)
            ]
            tracked, seconds = zip(*runs, strict=True)
            folder = self.written(name, tracked)
            if by_command and options is not None:
                command = "track", model, self.truth, "--out", folder, *options, *flags
                subprocess.run([sys.executable, "-m", "posearena", *command], check=True)
            self.row(name, folder, f"{sum(map(len, found)) / sum(seconds):,.0f}")


def timed(tracker: Tracker, skeleton, video: Footage, found: list) -> tuple[list[Poses], float]:
    """The tracks, and the CPU seconds that they took apart from decoding the pictures."""
    decoding = 0.0

    def frames():
        nonlocal decoding
        images = video.frames([])
        for frame in found:
            start, (_, image) = time.process_time(), next(images)
            decoding += time.process_time() - start
            yield replace(frame, image=image)

    start = time.process_time()
    tracked = list(tracker(frames(), skeleton, video.fps))
    return tracked, time.process_time() - start - decoding


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("model", type=Path, help="a single-person model, which takes boxes")
    parser.add_argument(
        "--quick", action="store_true", help="use the kept poses for every row, and run no command"
    )
    parser.add_argument("--no-mirror", action="store_true", help="no flip test, in half the time")
    given = parser.parse_args()
    with remote(interpreter("trackers"), "bench.peers.box_trackers:Peers") as call:
        table = Table(given.sequences.absolute(), call)
        table.peers()
        table.ours(given.model, not given.quick, not given.no_mirror)
        table.ceiling()
