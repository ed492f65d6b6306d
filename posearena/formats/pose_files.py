"""What `track --poses` reads and writes: any detector's poses, in a PoseTrack file per sequence."""

from collections.abc import Sequence
from pathlib import Path

from posearena.errors import InputError
from posearena.formats import posetrack, read_results
from posearena.formats.probe import Probe
from posearena.outputs import Output
from posearena.structures import Annotations, Poses


def pose_files(path: Path) -> list[Path]:
    """The one file, or those of a folder."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    if not (files := posetrack.sequence_files(path) if path.is_dir() else [path]):
        raise InputError(f"{path}: the folder holds no PoseTrack files")
    return files


def read_pose_file(path: Path) -> tuple[Annotations, Sequence[Poses]]:
    """The frames that it lists, and each one's poses."""
    frames = posetrack.PoseTrack().read_labels(Probe(path))
    return frames, read_results(path, frames)


def tracks_file(folder: Path, poses: Path) -> Output:
    """Where the tracks of a file of poses go."""
    return folder / f"{poses.stem}.json", posetrack.results_kind(tracked=True)
