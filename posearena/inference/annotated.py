"""Running an estimator over the images that an annotation table lists."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.formats import is_sequences, keep_in_region
from posearena.formats.images import read_listed_image
from posearena.formats.posetrack import sequence_files
from posearena.formats.regions import views
from posearena.gaps import attempt
from posearena.inference.estimator import Detection, Estimator
from posearena.prefetch import prefetched
from posearena.structures import Annotations, Poses


def located(table: Annotations, images: Path | str | None) -> Annotations:
    """The table with its images in this folder, or where its reader found them."""
    table = table if images is None else replace(table, root=Path(images))
    if len(table) and not any(table.path(row).exists() for row in range(len(table))):
        raise InputError(f"{table.path(0)} is missing; say where the images are, with --images DIR")
    return table


def listing_files(source: Path) -> list[Path]:
    """The files that may list a source's images and yet pass for results: PoseTrack's."""
    return sequence_files(source) if source.is_dir() and is_sequences(source) else [source]


def images_or_gaps(table: Annotations, rows: Iterable[int]) -> Iterator[np.ndarray | InputError]:
    return prefetched(attempt(read_listed_image, table, row) for row in rows)


def listed_images(table: Annotations, rows: Iterable[int]) -> Iterator[np.ndarray]:
    return prefetched(map(partial(read_listed_image, table), rows))


def predict_loaded(
    estimator: Estimator,
    table: Annotations,
    boxes: Sequence[np.ndarray] | None,
    loaded: Sequence[tuple[int, np.ndarray]],
) -> Iterator[Poses]:
    """`predict_rows` for what `load_row` has read."""
    rows, images = [row for row, _ in loaded], [image for _, image in loaded]
    return (found.poses for found in detect_rows(estimator, table, rows, boxes, images))


def load_row(table: Annotations, row: int) -> tuple[int, np.ndarray]:
    return row, read_listed_image(table, row)


def predict_rows(
    estimator: Estimator,
    table: Annotations,
    rows: Sequence[int],
    boxes: Sequence[np.ndarray] | None = None,
) -> Iterator[Poses]:
    """The poses of `detect_rows`."""
    return (found.poses for found in detect_rows(estimator, table, rows, boxes))


def detect_rows(
    estimator: Estimator,
    table: Annotations,
    rows: Sequence[int],
    boxes: Sequence[np.ndarray] | None = None,
    images: Iterable[np.ndarray] | None = None,
) -> Iterator[Detection]:
    """Yield what is found in these rows of `table.images`, with poses on the table's skeleton.

    `boxes` has (N, 5) person boxes and scores for every row of the table. The rows' `images` are
    read here, unless they are given.
    """
    estimator.skeleton.require_shared(table.skeleton)
    images = listed_images(table, rows) if images is None else images
    given = None if boxes is None else (boxes[row] for row in rows)
    shown = None if (known := views(table)) is None else known[list(rows)]
    for row, found in zip(rows, estimator.stream(images, given, shown), strict=True):
        poses = found.poses.converted(estimator.skeleton, table.skeleton)
        if estimator.finds_joints:
            poses = keep_in_region(table, row, poses)
        yield Detection(poses, boxes=found.boxes)
