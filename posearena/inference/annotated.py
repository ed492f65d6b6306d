"""Running an estimator over the images that an annotation table lists."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.formats import keep_in_region, read_annotations
from posearena.formats.images import read_listed_image
from posearena.formats.regions import views
from posearena.inference.estimator import Detection, Estimator
from posearena.prefetch import prefetched
from posearena.structures import Annotations, Poses


def located(table: Annotations, images: Path | str | None) -> Annotations:
    """The table with its images in this folder, or where its reader found them."""
    table = table if images is None else replace(table, root=Path(images))
    if len(table) and not table.path(0).exists():
        raise InputError(f"{table.path(0)} is missing; say where the images are, with --images DIR")
    return table


def refuse_replacing_labels(out: Path, source: Path) -> None:
    """A dataset's folder hides which files are its labels, and results are often named alike."""
    try:
        labels = read_annotations(out)
    except InputError:
        return
    # Outside the COCO family, results from an earlier run can be read as labels too.
    if labels.people.posed.any() and (
        labels.format == "coco" or out.resolve().is_relative_to(source.resolve())
    ):
        raise InputError(f"{out} holds labels, which would be overwritten")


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
