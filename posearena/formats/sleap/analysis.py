"""SLEAP's analysis files, as results: the tracks of one video, in HDF5 or CSV."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError, naming
from posearena.formats import hdf5
from posearena.formats.numeric_csv import csv_lines, delimiter_after, read_numbers
from posearena.formats.probe import Probe
from posearena.formats.records import Records, listed_images
from posearena.formats.results.pairing import paired
from posearena.formats.sleap.project import track_numbers
from posearena.formats.sleap_videos import Backend, open_slp
from posearena.formats.stored_pixels import on_square_pixels
from posearena.structures import Annotations, Poses, Skeleton
from posearena.structures.rows import distinct

_AXES = ["frame", "track", "node", "xy"]
_STORED_AXES = ["track", "xy", "node", "frame"]  # Where the file does not say.
_VIDEO_IN_NAME = re.compile(r".*\.[0-9]{3}_(.+)\.analysis")  # labels.v001.000_walk.analysis


def is_analysis(probe: Probe) -> bool:
    if probe.suffix == ".csv":
        with probe.path.open("rb") as file:
            return b"frame_idx" in file.read(32) and bool(delimiter_after(probe.path, "track"))
    if probe.suffix not in hdf5.SUFFIXES or not hdf5.is_hdf5(probe.path):
        return False
    with open_slp(probe.path) as file:
        return "track_occupancy" in file


def read_analysis(path: Path, truth: Annotations) -> Sequence[Poses]:
    records, nodes, video = _from_csv(path) if path.suffix.lower() == ".csv" else _from_hdf5(path)
    frames, owners = np.unique(records.image, return_inverse=True)
    images = listed_images([video] * len(frames), frames=frames)
    with naming(path):
        skeleton = Skeleton.from_names(nodes)
        poses = paired(replace(records, image=owners), images, skeleton, truth)
    return on_square_pixels(poses, truth)


def _from_hdf5(path: Path) -> tuple[Records, list[str], str]:
    """The poses, whose `image` is their frame's number; the nodes; and the video."""
    with open_slp(path) as file:
        stated = file["tracks"].attrs.get("dims")
        axes = _STORED_AXES if stated is None else msgspec.json.decode(hdf5.as_text(stated))

        def ordered(name: str, count: int) -> np.ndarray:
            own = [axis for axis in axes if axis in _AXES[:count]]
            return hdf5.loaded(file[name]).transpose([own.index(axis) for axis in _AXES[:count]])

        joints = ordered("tracks", 4)
        found = frames, tracks = np.nonzero(~np.isnan(joints).all(axis=(2, 3)))
        known: dict[str, Any] = {
            field: ordered(name, count)[found].astype(float)
            for field, name, count in [
                ("joint_scores", "point_scores", 3),
                ("scores", "instance_scores", 2),
            ]
            if name in file
        }
        names, nodes = (
            list(map(hdf5.as_text, hdf5.loaded(file[each])))
            for each in ("track_names", "node_names")
        )
        if len(nodes) != joints.shape[2]:
            raise InputError(f"it names {len(nodes)} nodes, and its tracks have {joints.shape[2]}")
        if len(names) == joints.shape[1]:
            known["track_ids"] = track_numbers(names)[tracks]
        video = hdf5.as_text(hdf5.loaded(file["video_path"])) if "video_path" in file else ""
        if Backend(video).lists_pictures or video.startswith("["):
            raise InputError("it numbers a list of pictures without naming them. Give the .slp")
        records = Records.of(frames, joints[found].astype(float), **known)
    return records, nodes, "" if video.lower().endswith(".slp") else video


def _from_csv(path: Path) -> tuple[Records, list[str], str]:
    with naming(path), csv_lines(path, delimiter_after(path, "track") or ",") as lines:
        header = [cell.strip() for cell in next(lines)[1]]
        names, table = read_numbers(lines, 1, len(header))
        columns = dict(zip(header[1:], table.T, strict=True))
        nodes = [name.removesuffix(".x") for name in columns if name.endswith(".x")]
        if len(columns) < len(header) - 1 or not nodes or {f"{n}.y" for n in nodes} - set(columns):
            raise InputError("it needs one column of `NODE.x` and one of `NODE.y` for each node")
        frames, blank = columns.get("frame_idx"), np.full(len(table), np.nan)
        if frames is None or not ((frames >= 0) & (frames < 2**53) & (frames % 1 == 0)).all():
            raise InputError("every row needs a whole number from 0 as its `frame_idx`")
    values = np.array(
        [[columns.get(f"{n}.{c}", blank) for c in ("x", "y", "score")] for n in nodes]
    )
    values, (tracks, owners) = values.transpose(2, 0, 1), distinct(names)
    named = [name for name in tracks if name]
    ids = dict(zip(named, track_numbers(named), strict=True))
    records = Records.of(
        frames,
        values[..., :2],
        joint_scores=values[..., 2],
        scores=columns.get("instance.score", blank),
        track_ids=np.array([ids.get(name, np.nan) for name in tracks])[owners],
    )
    video = _VIDEO_IN_NAME.fullmatch(path.stem)
    return records, nodes, video[1] if video else ""
