"""Poses as a long table, with a row for each joint: a DataFrame, or a CSV file."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np

from posearena.errors import InputError, naming, require_positive
from posearena.files import streamed
from posearena.formats.base import Format
from posearena.formats.origins import Origin, Place, WritePoses
from posearena.formats.probe import Probe
from posearena.formats.records import Records, listed_images
from posearena.formats.results.pairing import paired
from posearena.outputs import Kind, Output, opens_with
from posearena.progress import say
from posearena.structures import Annotations, Poses, Skeleton
from posearena.structures.names import canonical_name
from posearena.structures.rows import Split

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("frame", "seconds", "track", "joint", "x", "y", "score", "pose", "pose_score", "file")
TABLE = Kind("a table of poses", (".csv",), opens_with(",".join(COLUMNS).encode() + b"\n"))
_NEEDED = {"frame", "joint", "x", "y", "pose", "file"}
_DECIMALS = {"seconds": 6, "x": 3, "y": 3, "score": 4, "pose_score": 4}


def to_table(
    poses: Poses | Iterable[Poses], skeleton: Skeleton, fps: float | None = None
) -> "pd.DataFrame":
    """The rows that `predict` and `track` write to a `.csv`, without `file`.

    Args:
        poses: One picture's, or those of each frame in turn.
        fps: Without it, `seconds` is empty.
    """
    import pandas as pd

    if fps is not None:
        require_positive(fps=fps)
    frames = [poses] if isinstance(poses, Poses) else list(poses)
    split = Split.of(frames, Poses.empty(len(skeleton)))
    columns = _columns(split.rows, skeleton, split.owners, split.owners / (fps or np.nan))
    return pd.DataFrame(columns).astype({"track": "Int64"})


def _columns(
    poses: Poses, skeleton: Skeleton, frames: np.ndarray, seconds: np.ndarray
) -> dict[str, np.ndarray]:
    """(N K,) arrays for N poses of these ascending (N,) frames. NaN is an empty cell."""
    count, joints = poses.joint_scores.shape
    if joints != len(skeleton):
        raise InputError(f"the poses have {joints} joints, and the skeleton {len(skeleton)}")
    poses = poses.without_guesses()
    tracks = np.full(count, np.nan) if poses.track_ids is None else poses.track_ids
    return {
        "frame": frames.repeat(joints),
        "seconds": seconds.repeat(joints),
        "track": tracks.repeat(joints),
        "joint": np.tile(skeleton.spelled, count),
        "x": poses.joints[..., 0].ravel(),
        "y": poses.joints[..., 1].ravel(),
        "score": np.where(poses.present, poses.joint_scores, np.nan).ravel(),
        "pose": (np.arange(count) - frames.searchsorted(frames)).repeat(joints),
        "pose_score": poses.scores.repeat(joints),
    }


class Table(Format):
    name = "csv"
    pose_suffixes = (".csv",)
    streams = True

    def pose_files(self, path: Path, origin: Origin) -> list[Output]:
        return [(path, TABLE)]

    @contextmanager
    def pose_writer(self, path: Path, origin: Origin) -> Iterator[WritePoses]:
        with (
            streamed(path, origin.online) as target,
            target.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.writer(file, lineterminator="\n")

            def write(place: Place, poses: Poses) -> None:
                frames = np.full(len(poses), place.number if place.frame is None else place.frame)
                times = np.full(len(poses), place.seconds, float)
                columns = _columns(poses, origin.skeleton, frames, times)
                files = [as_cell(place.name)] * len(columns["x"])
                writer.writerows(zip(*map(_cells, columns.items()), files, strict=True))
                file.flush()

            writer.writerow(COLUMNS)
            yield write

    def holds_results(self, probe: Probe) -> bool:
        return probe.suffix == ".csv" and _header(probe.path) is not None

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        with naming(path):
            return _poses(_read(path), truth)


def _cells(column: tuple[str, np.ndarray]) -> list[object]:
    name, values = column
    if name in _DECIMALS:
        values = values.astype(float).round(_DECIMALS[name])
    return [value if value == value else None for value in values.tolist()]


def as_cell(name: str) -> str:
    """The same path, in a form that no spreadsheet takes for a formula."""
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _header(path: Path) -> dict[str, Any] | None:
    """How pandas should read it, as a spreadsheet may save it. None if it is no such table."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header, start = file.readline(4096), file.read(4096)
    for sep in ",;\t":
        names = list(map(canonical_name, header.split(sep)))
        if set(names) >= _NEEDED:
            commas = sep != "," and re.search(rf"{sep}-?\d+,\d+{sep}", start)
            return {"sep": sep, "names": names, "decimal": "," if commas else "."}
    return None


def _read(path: Path) -> "pd.DataFrame":
    import pandas as pd

    numbers = ["frame", "track", "x", "y", "score", "pose", "pose_score"]
    try:
        table = pd.read_csv(
            path,
            header=0,
            dtype=dict.fromkeys(numbers, float) | {"joint": str, "file": str},
            index_col=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=dict.fromkeys(numbers, ("", "NA", "NaN", "nan")),
            **_header(path) or {},
        ).reindex(columns=COLUMNS)
    except ValueError as error:
        raise InputError(f"cannot be read as a table of poses: {error}") from None
    table["joint"] = table["joint"].map(canonical_name, na_action="ignore")
    table = table[table[["frame", "x", "y"]].notna().any(axis=1)]  # A spreadsheet's blank rows.
    unnamed = table[["frame", "pose"]].isna().any(axis=1) | (table[["joint", "file"]] == "").any(
        axis=1
    )
    for faulty, cause in (
        (unnamed, "lacks its `frame`, `pose`, `joint` or `file`"),
        (table["x"].isna() != table["y"].isna(), "has just one of `x` and `y`"),
        (np.isinf(table[numbers]).any(axis=1), "has an infinite number"),
        (table.duplicated(["file", "frame", "pose", "joint"]), "repeats a joint of its pose"),
    ):
        if faulty.any():
            raise InputError(f"row {faulty.idxmax() + 2} {cause}")
    return table


def _poses(table: "pd.DataFrame", truth: Annotations) -> Sequence[Poses]:
    from posearena.formats.images import IMAGE_SUFFIXES  # Its module is slow to import.

    joint, names = table["joint"].factorize()
    if unknown := [name for name in names if name not in truth.skeleton.joints]:
        say(f"The labels lack {len(unknown)} of the table's joints, such as {unknown[0]!r}")
    pose = table.groupby(["file", "frame", "pose"], sort=False).ngroup().to_numpy()
    firsts = table.drop_duplicates(["file", "frame", "pose"])
    pictures = firsts.drop_duplicates(["file", "frame"])
    values = np.full((len(firsts), len(names) or len(truth.skeleton), 3), np.nan)
    values[pose, joint] = table[["x", "y", "score"]]
    records = Records.of(
        firsts.groupby(["file", "frame"], sort=False).ngroup().to_numpy(),
        values[..., :2],
        joint_scores=values[..., 2],
        scores=firsts["pose_score"].to_numpy(),
        track_ids=firsts["track"].to_numpy(),
    )
    # A picture's `frame` is only its place in a folder, unless the labels take it for a stack.
    listed = truth.images
    framed = listed.files[:0] if listed.frames is None else listed.files[listed.frames >= 0]
    stacks = {PurePosixPath(file).name for file in set(framed.tolist())}
    paths = {file: PurePosixPath(file) for file in pictures["file"].unique()}
    stills = [
        f for f, p in paths.items() if p.suffix.lower() in IMAGE_SUFFIXES and p.name not in stacks
    ]
    frames = np.where(pictures["file"].isin(stills), -1, pictures["frame"]).astype(np.int64)
    images = listed_images(pictures["file"].tolist(), frames=frames)
    return paired(records, images, Skeleton.from_names(names) if len(names) else None, truth)
