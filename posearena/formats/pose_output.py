"""Where `predict` and `track` put their poses: the format that `--out` and `--format` choose."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress, repeat
from pathlib import Path

from posearena.errors import InputError
from posearena.formats import FORMATS, result_files, write_results
from posearena.formats.base import Format
from posearena.formats.coco import Coco
from posearena.formats.origins import Origin, Place, WritePoses
from posearena.formats.results import write_boxes
from posearena.gaps import attempt
from posearena.outputs import JSON, Output
from posearena.structures import Annotations, Poses

POSE_FORMATS = {format.name: format for format in FORMATS if format.writes_poses}


def pose_format(path: Path, name: str | None) -> Format | None:
    """The one that is named, or else the one of that ending. None leaves it to the input."""
    if name is None:
        return next((f for f in FORMATS if path.suffix.lower() in f.pose_suffixes), None)
    if name not in POSE_FORMATS:
        raise InputError(f"--format is one of {', '.join(sorted(POSE_FORMATS))}, not {name!r}")
    return POSE_FORMATS[name]


@dataclass(frozen=True)
class PoseOutput:
    """One file or folder of poses. With no format, it holds COCO results."""

    path: Path
    chosen: Format | None
    origin: Origin

    @property
    def format(self) -> Format:
        return self.chosen or Coco()

    @property
    def files(self) -> list[Output]:
        """For `outputs.claim`."""
        if not self.chosen and self.path.suffix.lower() not in JSON:
            endings = ", ".join(ending for each in FORMATS for ending in each.pose_suffixes)
            raise InputError(f"{self.path} must end in .json, {endings}, or have a --format")
        return self.format.pose_files(self.path, self.origin)

    @contextmanager
    def writer(self) -> Iterator[WritePoses]:
        with self.format.pose_writer(self.path, self.origin) as write:
            yield lambda place, poses: write(place, self._wanted(poses))

    def _wanted(self, poses: Poses) -> Poses:
        if self.origin.tracked and not self.format.wants_hidden:
            poses = poses[poses.present.any(axis=1)]
        return poses if self.format.wants_every_joint else poses.without_guesses()


@dataclass(frozen=True)
class ListedOutput:
    """The poses for each row of a table. With no format, they are its own kind of results."""

    output: PoseOutput
    table: Annotations
    fps: float | None = None

    @property
    def is_for_scoring(self) -> bool:
        return self.output.format.name == Coco.name

    @property
    def files(self) -> list[Output]:
        path, origin = self.output.path, self.output.origin
        if self.is_for_scoring and not origin.boxes_only:
            return result_files(path, self._scored, origin.tracked)
        return self.output.files

    def write(self, poses: Sequence[Poses], seen: Iterable[bool] = repeat(True)) -> None:
        """`seen` is False for a row whose picture could not be read."""
        if self.output.origin.boxes_only:
            write_boxes(self.output.path, self.table, [each.scored_boxes for each in poses])
        elif self.is_for_scoring:
            write_results(self.output.path, self._scored, poses)
        else:
            with self.output.writer() as write:
                for row in compress(range(len(poses)), seen):
                    write(listed_place(self.table, row, self.fps), poses[row])

    @property
    def _scored(self) -> Annotations:
        return replace(self.table, format=Coco.name) if self.output.chosen else self.table


def listed_place(table: Annotations, row: int, fps: float | None = None) -> Place:
    """A size that neither the labels nor a readable picture give is 0."""
    from posearena.formats.listed import listed_size  # Its module is slow to import.

    images, size = table.images, attempt(listed_size, table, row)
    frame = images.frame(row)
    return Place(
        row,
        table.path(row),
        (0, 0) if isinstance(size, InputError) else tuple(size.tolist()),
        frame,
        (row if frame is None else frame) / fps if fps else None,
        images.ids[row].item(),
        str(images.files[row]),
        None if images.sequences is None else str(images.sequences[row]),
    )
