"""The frames that a video dataset's labels list, through an estimator and a tracker."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from posearena.drawing.tracks import TrackArtist
from posearena.errors import InputError
from posearena.formats.clips import Timing, sequence_rows
from posearena.formats.drawings import drawn_video
from posearena.formats.footage import Image
from posearena.formats.origins import ASSUMED_FPS
from posearena.inference.annotated import images_or_gaps, located
from posearena.inference.estimator import Estimator
from posearena.inference.tracked.detections import detected
from posearena.structures import Annotations, Poses
from posearena.tracking import Costs, Frame, Tracker
from posearena.tracking.moments import Moment
from posearena.tracking.sequences import (
    Location,
    fit_table,
    read_sequences,
    table_boxes,
    track_sequences,
)
from posearena.wording import clock

Boxes = Sequence[np.ndarray] | None  # (N, 5) for each row of a table.


def track_table(
    estimator: Estimator,
    table: Annotations,
    tracker: Tracker,
    boxes: Boxes = None,
    lost: list[str] | None = None,
    fps: float | None = None,
    doubts: list[Moment] | None = None,
) -> Iterator[Poses]:
    """Tracked poses for each row of a video dataset, on its skeleton: ready to be scored.

    A frame that cannot be read is an error, unless there is a list `lost` to name it in. The
    moments to check are added to `doubts`.
    """
    estimator.skeleton.require_shared(table.skeleton)
    frames_of = partial(_frames, estimator, table, boxes, lost)
    return track_sequences(tracker, table, frames_of, estimator.skeleton, fps, doubts)


def _frames(
    estimator: Estimator, table: Annotations, boxes: Boxes, lost: list[str] | None, rows: range
) -> Iterator[Frame]:
    def noted(image: Image) -> Image:
        if isinstance(image, InputError):
            if lost is None:
                raise image
            lost.append(str(image))
        return image

    images = map(noted, images_or_gaps(table, rows, estimator.batching.read_ahead))
    given = (None if boxes is None else boxes[row] for row in rows)
    return detected(estimator, zip(images, given, strict=True))


def draw_table(
    path: Path, table: Annotations, tracked: Sequence[Poses], fps: float | None, first: int
) -> None:
    """The sequences one after another, in one video."""
    spans = sequence_rows(table)
    timings = [Timing.of(table, rows, fps) for rows in spans.values()]
    with drawn_video(path, timings[0].fps if timings else ASSUMED_FPS) as video:
        for (name, rows), timing in zip(spans.items(), timings, strict=True):
            artist = TrackArtist(table.skeleton, first)
            for row, image in zip(rows, images_or_gaps(table, rows), strict=True):
                if not isinstance(image, InputError):
                    frame, seconds = timing.at(row - rows.start)
                    caption = f"{name}  {clock(seconds)}  frame {frame + first}"
                    video.write(artist(image, tracked[row], caption))


def fit_to_model(
    truth: Location,
    estimator: Estimator,
    out: Location,
    start: Costs | Location | None = None,
    images: Location | None = None,
    boxes: Location | None = None,
    fps: float | None = None,
) -> Costs:
    """Fit costs to an estimator's detections, its votes or links and the flow, and save them."""
    table = located(read_sequences(truth, split="train"), images)
    given = None if boxes is None else table_boxes(boxes, table)
    frames_of = partial(_frames, estimator, table, given, None)
    return fit_table(table, frames_of, estimator.skeleton, out, start, fps)
