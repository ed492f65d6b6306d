"""A `.slp` as arrays, with no object for each instance. No video is opened, and so no URL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from posearena.errors import InputError
from posearena.formats.hdf5 import loaded, within_limit
from posearena.formats.records import Records
from posearena.formats.sleap_videos import Video, group_of, open_slp, videos_in
from posearena.formats.supplement import KEY, Supplement
from posearena.importing import extra
from posearena.structures import Skeleton
from posearena.structures.names import other_side
from posearena.structures.rows import ranges

USER, PREDICTED = 0, 1  # An instance's type.
POINTS = {USER: "points", PREDICTED: "pred_points"}

_NEWEST_FORMAT = 2
_CENTRED_PIXELS = 1.1  # Labels of earlier formats count from a pixel's corner.


def sleap_io(module: str = "") -> Any:
    return extra(f"sleap_io{module}", "sleap", "a SLEAP file")


@dataclass(frozen=True, eq=False)
class Project:
    """F frames, and the N instances of one type on them.

    Attributes:
        skeletons: Each with its name.
        video: (F,) index in `videos`.
        frame: (F,) number within that.
        negative: (F,) marked as having no animal.
        instances: (N,) SLEAP's rows.
        owners: (N,) each one's frame.
        tracks: (N,) whole numbers, or NaN.
        boxes: (N, 4) pixels, or NaN.
        others: How many instances are of the other type.
    """

    skeletons: list[tuple[str, Skeleton]]
    videos: list[Video]
    supplement: Supplement
    video: np.ndarray
    frame: np.ndarray
    negative: np.ndarray
    instances: np.ndarray
    owners: np.ndarray
    tracks: np.ndarray
    boxes: np.ndarray
    points: np.ndarray
    others: int

    @classmethod
    def read(cls, path: Path, type: int) -> Self:
        """With the `USER` instances, or the `PREDICTED` ones."""
        slp, name = sleap_io(".io.slp"), str(path.absolute())
        with open_slp(path) as file:
            version = _checked_version(file)
            frames, instances, points = (
                _table(file, each) for each in ("frames", "instances", POINTS[type])
            )
            if type == USER and version < _CENTRED_PIXELS:
                points["x"] -= 0.5
                points["y"] -= 0.5
            owners, rows = _listed(frames, len(instances))
            wanted = instances["instance_type"][rows] == type
            rows, owners, videos = rows[wanted], owners[wanted], videos_in(file)
            stored, numbers = (frames[each].astype(np.int64) for each in ("video", "frame_idx"))
            marked, pairs = slp.read_negative_frames(name), np.column_stack([stored, numbers])
            negative = [tuple(pair) in marked for pair in pairs.tolist()] if marked else False
            tracks = track_numbers([track.name for track in slp.read_tracks(name)])
            skeletons = [(each.name or "", _skeleton(each)) for each in slp.read_skeletons(name)]
            _check_points(instances[rows], len(points), [len(each) for _, each in skeletons])
            provenance = slp.read_provenance(name, slp.read_metadata(name)) or {}
            return cls(
                skeletons,
                videos,
                Supplement.parse(provenance.get(KEY)),
                _video_rows(stored, videos),
                numbers,
                np.full(len(frames), negative),
                instances[rows],
                owners,
                np.append(tracks, np.nan)[instances["track"][rows].astype(np.int64)],
                _boxes(file, len(instances))[rows],
                points,
                int((~wanted).sum()),
            )

    @property
    def used_skeletons(self) -> list[int]:
        return np.unique(self.instances["skeleton"]).astype(int).tolist()

    def records(self, place: int, target: Skeleton) -> Records:
        """The instances of one skeleton that have a visible point. `image` is a row of the F."""
        own, source = self.instances["skeleton"] == place, self.skeletons[place][1]
        starts = self.instances["point_id_start"][own].astype(np.int64)
        points = self.points[starts[:, None] + np.arange(len(source))]
        joints = np.stack([points["x"], points["y"]], axis=2).astype(float)
        joints[points["visible"] == 0] = np.nan
        known = {"track_ids": self.tracks[own], "boxes": self.boxes[own]}
        if "score" in points.dtype.names:
            scores = self.instances["score"][own].astype(float)
            known |= {"joint_scores": points["score"].astype(float), "scores": scores}
        records = Records.of(self.owners[own], joints, **known).converted(source, target)
        return records[records.present.any(axis=1)]


def count_points(path: Path) -> dict[int, int]:
    """Of each type of instance."""
    with open_slp(path) as file:
        return {type: len(file[name]) for type, name in POINTS.items()}


def track_numbers(names: Sequence[str]) -> np.ndarray:
    """(T,) the numbers in names such as `track_3`, or else their places."""
    found = (re.fullmatch(r"(?:track_)?([0-9]{1,15})", name) for name in names)
    numbers = [int(each[1]) for each in found if each]
    return np.array(numbers if len(set(numbers)) == len(names) else range(len(names)), float)


def _checked_version(file: Any) -> float:
    if int(version := float(file["metadata"].attrs.get("format_id", 1))) > _NEWEST_FORMAT:
        raise InputError(f"it is of SLEAP's format {version:g}, which is newer than posearena")
    if "video_crops" in file:
        raise InputError("its videos are cropped virtually. Save the crops as videos of their own")
    for name in "tracks_json", "negative_frames", "provenance_json":
        if name in file:
            within_limit(file[name])
    return version


def _table(file: Any, name: str) -> np.ndarray:
    within_limit(file[name])
    return sleap_io(".io.utils").read_hdf5_dataset(file.filename, name)


def _listed(frames: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(M,) frames, and (M,) the rows of the instances that they list."""
    starts, stops = (frames[f"instance_id_{end}"].astype(np.int64) for end in ("start", "end"))
    lengths = stops - starts
    if ((starts < 0) | (lengths < 0) | (stops > count)).any() or lengths.sum() > count:
        raise InputError("its frames list instances that it does not have")
    return ranges(starts, lengths)


def _check_points(instances: np.ndarray, count: int, nodes: list[int]) -> None:
    starts, stops = (instances[f"point_id_{end}"].astype(np.int64) for end in ("start", "end"))
    expected = np.array(nodes, int)[instances["skeleton"].astype(np.int64)]
    if (wrong := (stops - starts != expected) | (starts < 0) | (stops > count)).any():
        first = int(instances["instance_id"][wrong.argmax()])
        raise InputError(f"instance {first} does not have a point for each node of its skeleton")


def _skeleton(stored: Any) -> Skeleton:
    """An empty one, which a new project begins with, gets a joint that no instance has."""
    skeleton = Skeleton.from_names(stored.node_names or ["none"], stored.edge_names)
    pairs = [sorted(pair) for pair in stored.symmetry_inds]
    named = tuple((skeleton.joints[one], skeleton.joints[other]) for one, other in sorted(pairs))
    unshown = tuple(pair for pair in named if other_side(pair[0], skeleton.joints) != pair[1])
    return replace(skeleton, flip_pairs=unshown or None)


def _video_rows(stored: np.ndarray, videos: list[Video]) -> np.ndarray:
    """A file with some of a package's videos calls them by their numbers in that package."""
    ids, owners = np.unique(stored, return_inverse=True)
    groups = {group_of(each.backend.dataset or ""): row for row, each in enumerate(videos)}
    rows = ids.tolist()
    if rows != list(range(len(videos))):
        rows = [groups.get(f"video{id}", id) for id in rows]
    if not all(0 <= row < len(videos) for row in rows):
        raise InputError("it has frames of a video that it does not list")
    return np.array(rows, np.int64)[owners]


def _boxes(file: Any, count: int) -> np.ndarray:
    """(count, 4) the upright box that is linked to each instance."""
    boxes = np.full((count, 4), np.nan)
    if "bboxes/instance" in file:
        stored = file["bboxes"]
        owners = loaded(stored["instance"])
        usable = (owners >= 0) & (loaded(stored["angle"]) == 0)
        corners = np.column_stack([loaded(stored[name]) for name in ("x1", "y1", "x2", "y2")])
        boxes[owners[usable]] = corners[usable]
    return boxes
