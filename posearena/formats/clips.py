"""What the video formats share: one file's frames, and the rows of each sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from posearena.errors import InputError
from posearena.formats.origins import ASSUMED_FPS
from posearena.formats.records import Records
from posearena.gaps import attempt
from posearena.structures import Annotations, Images, Poses, Skeleton


@dataclass(frozen=True, eq=False)
class Clip:
    """The content of one PoseTrack file.

    Attributes:
        frames: `labelled` is as the file flags it.
        polygons: Each ignore region's frame and its (V, 2) vertices.
    """

    format: str
    skeleton: Skeleton
    frames: Images
    records: Records
    polygons: list[tuple[int, np.ndarray]]


def sequence_rows(truth: Annotations) -> dict[str, range]:
    """The rows of `truth.images` that each sequence takes up."""
    assert truth.images.sequences is not None
    names, spans = truth.images.sequences.tolist(), {}
    for name, run in groupby(range(len(names)), names.__getitem__):
        rows = list(run)
        spans[name] = range(rows[0], rows[-1] + 1)
    return spans


@dataclass(frozen=True, eq=False)
class Timing:
    """When a sequence's rows were taken.

    Attributes:
        frames: (R,) each row's number in its video, of which labels may list just some.
        fps: The video's rate.
    """

    frames: np.ndarray
    fps: float

    @classmethod
    def of(cls, truth: Annotations, rows: range, fps: float | None = None) -> Self:
        """Without `fps`, the rate is the labels', or that of the video file that has the rows."""
        assert truth.images.sequences is not None
        fps = fps or truth.frame_rates.get(str(truth.images.sequences[rows[0]]))
        if truth.images.frames is None or truth.images.frame(rows[0]) is None:
            return cls(np.arange(len(rows)), fps or ASSUMED_FPS)
        from posearena.formats.video import frame_rate  # Its module is slow to import.

        rate = fps or attempt(frame_rate, truth.path(rows[0]))
        frames = truth.images.frames[rows.start : rows.stop]
        return cls(frames, ASSUMED_FPS if isinstance(rate, InputError) else rate)

    @property
    def rows_per_second(self) -> float:
        steps = np.diff(self.frames)
        return self.fps / max(1, float(np.median(steps))) if len(steps) else self.fps

    def at(self, row: int) -> tuple[int, float]:
        """The frame and the seconds of a row, counted from the sequence's first."""
        return int(self.frames[row]), float(self.frames[row] / self.fps)


def track_ids(ids: np.ndarray | None, count: int) -> np.ndarray:
    """The kits want ids even for AP, so untracked people are numbered within their frame."""
    return np.arange(count) if ids is None else ids


def have_ids(poses: Sequence[Poses]) -> bool:
    """Whether nobody lacks a track id."""
    return all(found.track_ids is not None for found in poses if len(found))
