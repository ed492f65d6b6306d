"""Running an estimator over the images that an annotation table lists."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.formats.listed import listed_file, read_listed_image
from posearena.formats.regions import views
from posearena.gaps import attempt, with_labels, without_gaps
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Request
from posearena.metrics.regions import keep_in_region
from posearena.prefetch import USUAL_DEPTH, loaded
from posearena.structures import Annotations, Poses

Boxes = Sequence[np.ndarray] | None  # (N, 5) person boxes and scores, for every row of a table.


def located(table: Annotations, images: Path | str | None) -> Annotations:
    """The table with its images in this folder, or where its reader found them."""
    table = table if images is None else replace(table, root=Path(images))
    if len(table) and not any(listed_file(table, row).exists() for row in range(len(table))):
        raise InputError(f"{table.path(0)} is missing; say where the images are, with --images DIR")
    return table


def images_or_gaps(
    table: Annotations, rows: Iterable[int], depth: int = USUAL_DEPTH
) -> Iterator[np.ndarray | InputError]:
    return loaded(partial(attempt, read_listed_image, table), rows, depth)


def listed_images(table: Annotations, rows: Iterable[int]) -> Iterator[np.ndarray]:
    return without_gaps(images_or_gaps(table, rows))


def true_boxes_for(estimator: Estimator, truth: Annotations) -> Boxes:
    """What an estimator that cannot find people itself is given, when it has no detector."""
    return truth.true_boxes() if estimator.needs_boxes else None


def predict_rows(
    estimator: Estimator, table: Annotations, rows: Iterable[int], boxes: Boxes = None
) -> Iterator[Poses]:
    """The poses of `detect_rows`."""
    return (found.poses for found in detect_rows(estimator, table, rows, boxes))


def detect_rows(
    estimator: Estimator, table: Annotations, rows: Iterable[int], boxes: Boxes = None
) -> Iterator[Detection]:
    """`detections_or_gaps`, where a picture that cannot be read is an error."""
    return without_gaps(detections_or_gaps(estimator, table, rows, boxes))


def detections_or_gaps(
    estimator: Estimator, table: Annotations, rows: Iterable[int], boxes: Boxes = None
) -> Iterator[Detection | InputError]:
    """Yield what is found in these rows of `table.images`, with poses on the table's skeleton."""
    estimator.skeleton.require_shared(table.skeleton)
    requests = _requests(estimator, table, rows, boxes, views(table))
    for row, found in with_labels(estimator.run, requests):
        yield found if isinstance(found, InputError) else _for_row(estimator, table, row, found)


def detect_together(
    estimators: Sequence[Estimator], table: Annotations, boxes: Boxes = None
) -> Iterator[list[Detection]]:
    """`detect_rows` on all the rows, for estimators that can share a run of the network."""
    first, *others = estimators
    requests = _requests(first, table, range(len(table)), boxes, views(table))
    for row, found in with_labels(
        lambda each: without_gaps(first.run_with(others, each)), requests
    ):
        yield [_for_row(first, table, row, each) for each in found]


def _for_row(estimator: Estimator, table: Annotations, row: int, found: Detection) -> Detection:
    poses = found.poses.converted(estimator.skeleton, table.skeleton)
    if estimator.finds_joints:
        poses = keep_in_region(table, row, poses)
    return Detection(poses, boxes=found.boxes)


def predict_whole_pictures(
    estimator: Estimator, table: Annotations, rows: Iterable[int], boxes: Boxes = None
) -> Iterator[Poses]:
    """All the poses in these rows' pictures, on the estimator's own skeleton."""
    found = estimator.run(each for _, each in _requests(estimator, table, rows, boxes, None))
    return (each.poses for each in without_gaps(found))


def _requests(
    estimator: Estimator,
    table: Annotations,
    rows: Iterable[int],
    boxes: Boxes,
    shown: np.ndarray | None,
) -> Iterator[tuple[int, Request | InputError]]:
    def request(row: int) -> Request:
        given = (None if each is None else each[row] for each in (boxes, shown))
        return Request(read_listed_image(table, row), *given)

    return loaded(lambda n: (n, attempt(request, n)), rows, estimator.batching.read_ahead)
