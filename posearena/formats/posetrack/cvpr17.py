"""Multi-Person PoseTrack (Iqbal et al., CVPR 2017): one `.mat` of sequences for each split.

A sequence is a people-by-frames cell array whose row is the track. Results have the same layout.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.formats import annolist
from posearena.formats.annolist import Frame, Number, Person, Point, Points
from posearena.formats.base import Format, Layout
from posearena.formats.clips import have_ids, sequence_rows, track_ids
from posearena.formats.matfiles import MatFile, cell_array, mat_kind, write_mat
from posearena.formats.probe import Probe
from posearena.formats.records import Records, find_root, first_file, listed_images
from posearena.formats.skeletons import MPII, MPII_SCORED
from posearena.outputs import Output
from posearena.structures import Annotations, Poses

_PICTURE = "videos/{scene:06}/{number:05}.jpg"
_SPLIT_FILES = {"train": "annolist/train/annolist.mat", "val": "annolist/test/annolist.mat"}


class _Pose(msgspec.Struct, gc=False):
    point: tuple[Point, ...] = ()
    head_rect: Number = ()

    def as_person(self, track: int) -> Person:
        labelled = tuple(point for point in self.point if point.x != (0,))
        x1, y1, x2, y2 = zip(self.head_rect) if len(self.head_rect) == 4 else [()] * 4
        return Person((Points(labelled),), x1, y1, x2, y2, track_id=(track,))


class _Sequence(msgspec.Struct):
    name: str
    num_frames: tuple[float]
    annopoints: list[_Pose | tuple[()]]


def _read(file: MatFile) -> tuple[dict[str, int], Records]:
    """Each sequence's number of frames, and the people of all frames in turn."""
    lengths: dict[str, int] = {}
    parts = [annolist.read_records([], MPII, file.path)]
    for sequence in file.read("annolist", list[_Sequence]):
        source, cells = f"{file.path}: sequence {sequence.name}", sequence.annopoints
        length = int(sequence.num_frames[0])
        if sequence.name in lengths:
            raise InputError(f"{source} is listed twice")
        if not 0 < length < 10**6 or len(cells) % length:
            raise InputError(f"{source}: 'annopoints' is not a cell array of people by frames")
        frames = [
            Frame(
                tuple(
                    pose.as_person(track)
                    for track, pose in enumerate(cells[frame::length])
                    if isinstance(pose, _Pose) and pose.point
                )
            )
            for frame in range(length)
        ]
        records = annolist.read_records(frames, MPII, source)
        parts.append(replace(records, image=records.image + sum(lengths.values())))
        lengths[sequence.name] = length
    records = Records.concatenate(parts).shifted(-1)
    if file.variables.get("tracked", 1) == 0:
        records.track_ids[:] = np.nan
    return lengths, records


def _frame_file(sequence: str, frame: int) -> str:
    return f"videos/{sequence}/{frame + 1:05}.jpg"


def _sequences(
    truth: Annotations, people: Sequence[list[dict[str, Any]]], ids: Sequence[np.ndarray | None]
) -> list[dict[str, Any]]:
    """`people` has an `annorect` list for each frame, and `ids` their tracks."""
    sequences = []
    for name, rows in sequence_rows(truth).items():
        tracks: dict[int, list[list[dict[str, Any]]]] = {}
        for frame, row in enumerate(rows):
            for person, id in zip(people[row], track_ids(ids[row], len(people[row])), strict=True):
                head = [person[side][0] for side in ("x1", "y1", "x2", "y2") if side in person]
                track = tracks.setdefault(id, [[] for _ in rows])
                track[frame] = [person["annopoints"][0] | {"head_rect": head}]
        cells = cell_array([cell for id in sorted(tracks) for cell in tracks[id]])
        sequences.append(
            {
                "name": name,
                "num_frames": [len(rows)],
                "num_persons": [len(tracks)],
                "annopoints": cells.reshape(len(tracks), len(rows)),
            }
        )
    return sequences


def _write_dataset(folder: Path, train: Annotations, val: Annotations) -> None:
    for split, truth in ("train", train), ("val", val):
        frames = [*map(truth.converted(MPII).people_in, range(len(truth)))]
        people = [annolist.true_people(frame, origin=1) for frame in frames]
        sequences = _sequences(truth, people, [frame.track_ids for frame in frames])
        write_mat(folder / _SPLIT_FILES[split], annolist=sequences)


class MultiPersonPoseTrack(Format):
    name = "posetrack-cvpr17"
    suffixes = (".mat",)
    takes_labels_as_results = False
    results_name = "results.mat"
    layouts = (Layout(name, MPII_SCORED, _write_dataset, "", _PICTURE, sequence="{scene:06}"),)

    def recognises(self, probe: Probe) -> bool:
        return "num_frames" in probe.fields("annolist")

    def read_labels(self, probe: Probe) -> Annotations:
        lengths, records = _read(probe.mat)
        images = listed_images(
            [
                _frame_file(name, frame)
                for name, length in lengths.items()
                for frame in range(length)
            ],
            sequences=np.array(list(lengths), str).repeat(list(lengths.values())),
            labelled=np.ones(sum(lengths.values()), bool),
        )
        root = find_root(probe.path, images.files)
        scored = records.converted(MPII, MPII_SCORED)
        return scored.as_truth(MPII_SCORED, images, self.name, "posetrack-cvpr17", root)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """The dataset has no validation split, so its test split serves."""
        path = first_file(folder.path, _SPLIT_FILES[split])
        return self.read_labels(folder.at(path)) if path else None

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        lengths, records = _read(MatFile(path))
        expected = {name: len(rows) for name, rows in sequence_rows(truth).items()}
        if list(lengths.items()) != list(expected.items()):
            odd = sorted(lengths.items() ^ expected.items())
            detail = f"{odd[0][0]} differs" if odd else "their order differs"
            raise InputError(f"{path}: must have the truth's sequences and frames, but {detail}")
        return records.converted(MPII, truth.skeleton).as_results(len(truth))

    def result_files(self, path: Path, truth: Annotations, tracked: bool) -> list[Output]:
        return [(path, mat_kind("Multi-Person PoseTrack results", "annolist", "tracked"))]

    def write_results(self, path: Path, truth: Annotations, poses: Sequence[Poses]) -> None:
        people = [
            annolist.found_people(found.converted(truth.skeleton, MPII), 1) for found in poses
        ]
        sequences = _sequences(truth, people, [found.track_ids for found in poses])
        write_mat(path, annolist=sequences, tracked=[have_ids(poses)])
