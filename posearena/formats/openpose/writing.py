"""Poses as OpenPose's files. The programs that read them find a joint by its place in BODY_25."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.files import atomic_folder, scratch_in
from posearena.formats.openpose.layout import BODY, BODY_25, ENDING, MID_HIP, NECK, PARTS, Mark
from posearena.formats.origins import Origin, Place, WritePoses
from posearena.formats.results.humans import is_human, spelled_as
from posearena.outputs import Kind, Output, opens_with, require_folder
from posearena.progress import say
from posearena.structures import Poses, Skeleton

FRAME = Kind(
    "a frame of OpenPose results", (".json",), opens_with(rb'\{"version":1\.3,"posearena"')
)
_DERIVED = {NECK: "shoulder", MID_HIP: "hip"}
_EMPTY: dict[str, Any] = {
    f"{part}_keypoints_{space}": []
    for space in ("2d", "3d")
    for part in ("pose", "face", "hand_left", "hand_right")
}


def earlier_files(folder: Path) -> list[Output]:
    """Those of an earlier run, which all go. A reader takes every file there for a frame."""
    require_folder(folder, "OpenPose's files")
    if folder.is_file():
        raise InputError(f"{folder} is a file, where a folder is needed")
    files = list(folder.glob("[!.]*"))
    if other := next((file for file in files if not file.name.endswith(ENDING)), None):
        raise InputError(f"{folder} holds {other.name}; OpenPose's files need their own folder")
    return [(file, FRAME) for file in files]


@contextmanager
def frame_writer(path: Path, origin: Origin) -> Iterator[WritePoses]:
    people, due = _People(origin.skeleton), 0
    with _replacing(path) as folder:

        def write(place: Place, poses: Poses) -> None:
            nonlocal due
            # Readers tell the time by counting files, so a lost frame gets an empty one.
            for lost in range(due, place.number) if origin.is_video else ():
                _write(folder, Mark(place.name, lost, people.names), [])
            due = place.number + 1
            frame = place.number if origin.is_video else place.frame
            _write(folder, Mark(place.name, frame, people.names), people.of(poses))

        yield write


def _write(folder: Path, mark: Mark, people: list[dict[str, Any]]) -> None:
    stem = Path(mark.file).stem + ("" if mark.frame is None else f"_{mark.frame:012}")
    # Pictures of several folders, or of two endings, may share a stem.
    paths = (folder / f"{stem}{f'-{n}' * (n > 1)}{ENDING}" for n in count(1))
    content = msgspec.json.encode({"version": 1.3, "posearena": mark, "people": people})
    next(path for path in paths if not path.exists()).write_bytes(content)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A scratch folder that takes the place of an earlier run's, if the block succeeds."""
    path, earlier = path.resolve(), None
    with atomic_folder(path) as scratch:
        yield scratch
        if path.is_dir():
            earlier = path.rename(scratch_in(path.parent))
    for file in earlier.iterdir() if earlier else ():
        if file.name.endswith(ENDING):
            file.unlink()
        else:  # Such as drawings, which were made meanwhile.
            file.rename(path / file.name)
    if earlier:
        earlier.rmdir()


class _People:
    """A model's poses as records. Any skeleton but a human's keeps its own order.

    Attributes:
        names: The joints, if they are not BODY_25's.
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton, self.names = skeleton, None if is_human(skeleton) else skeleton.joints
        self._lists = {BODY: skeleton}
        if self.names:
            say(f"BODY_25 is for humans, so `{BODY}` has this model's joints, in its own order")
            return
        lists = {field: spelled_as(skeleton, of) for field, of in ({BODY: BODY_25} | PARTS).items()}
        self._lists = {f: s for f, s in lists.items() if set(s.joints) & set(skeleton.joints)}
        placed = {joint for each in lists.values() for joint in each.joints}
        if lost := [joint for joint in skeleton.joints if joint not in placed]:
            say(f"OpenPose's files have no place for {', '.join(lost)}")

    def of(self, poses: Poses) -> list[dict[str, Any]]:
        """By track, or else the best first: many readers take just the first."""
        ids = np.full(len(poses), -1) if poses.track_ids is None else poses.track_ids
        order = np.lexsort([-poses.scores, ids])
        triples = np.dstack([poses.joints, poses.joint_scores])[order].astype(float)
        lists = {
            field: each.take(triples, self._skeleton, np.nan) for field, each in self._lists.items()
        }
        for joint, part in () if self.names else _DERIVED.items():
            body, at = lists[BODY], BODY_25.index(joint)
            ends = body[:, [BODY_25.index(f"{side}_{part}") for side in ("left", "right")]]
            middle = np.column_stack([ends[..., :2].mean(axis=1), ends[..., 2].min(axis=1)])
            body[:, at] = np.where(np.isnan(body[:, at, :1]), middle, body[:, at])
        flat = {field: _flat(each) for field, each in lists.items()}
        return [
            {"person_id": [id]} | _EMPTY | {field: rows[n] for field, rows in flat.items()}
            for n, id in enumerate(ids[order].tolist())
        ]


def _flat(triples: np.ndarray) -> list[list[float]]:
    """A list for each of (N, K, 3) poses. An absent joint is 0, 0, 0."""
    triples = np.where(np.isnan(triples[..., :1]), 0, triples)
    rounded = np.dstack([triples[..., :2].round(3), triples[..., 2].round(6)])
    return rounded.reshape(len(triples), 3 * triples.shape[1]).tolist()
