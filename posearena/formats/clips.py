"""What the video formats share: one file's frames, and the rows of each sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from posearena.formats.records import Records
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


def track_ids(ids: np.ndarray | None, count: int) -> np.ndarray:
    """The kits want ids even for AP, so untracked people are numbered within their frame."""
    return np.arange(count) if ids is None else ids


def have_ids(poses: Sequence[Poses]) -> bool:
    """Whether nobody lacks a track id."""
    return all(found.track_ids is not None for found in poses if len(found))
