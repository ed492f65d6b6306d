"""`predict`: a checkpoint's poses in pictures, a video or a dataset, written to files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from posearena.checkpoints.loading import OPTIONS, load_estimator
from posearena.distributed.ranks import Ranks
from posearena.distributed.sharing import share
from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.files import json_list
from posearena.formats import result_files, write_results
from posearena.formats.drawings import DRAWING, write_drawing
from posearena.formats.images import Reduced
from posearena.formats.listed import read_listed_image
from posearena.formats.results import (
    BOXES,
    POSES,
    box_records,
    pose_records,
    read_boxes,
    write_boxes,
)
from posearena.formats.sources import Picture, Source, labels_of
from posearena.gaps import attempt, fill_gaps, report_losses, require_some, with_labels
from posearena.inference import Estimator
from posearena.inference.annotated import detections_or_gaps, located
from posearena.inference.inputs import Request
from posearena.memory import keep_freed_memory
from posearena.outputs import claim, require_folder
from posearena.prefetch import loaded
from posearena.progress import with_progress
from posearena.structures import Annotations, Poses
from posearena.structures.geometry import Affine

MIN_REDUCED_SIDE = 960
FOR_RANKS = {"devices", "num_nodes", "accelerator"}


def predict(
    model: str | Path,
    source: str | Path,
    out: str | Path,
    images: str | Path | None = None,
    boxes: str | Path | None = None,
    draw: str | Path | None = None,
    input_size: int | None = None,
    precision: str = "auto",
    **options: Any,
) -> None:
    """Write the poses in `source` to `out`, as COCO results or in a dataset's own result format.

    Pictures and video give the poses from the model's operating threshold up, and a dataset gives
    all. If some pictures cannot be read, the rest are written and then an `InputError` names them.

    Args:
        source: An image, a folder of them, a video, or annotations that list images.
        images: The folder that the annotations' file names are relative to.
        boxes: COCO box results for the annotations' images, in place of a detector.
        draw: Where to draw skeletons: a folder or, for one image or a video, a file of that kind.
        options: `devices`, `num_nodes` and `accelerator`, as in Lightning's Trainer; `detector`,
            `refiner`, `min_score`, `batch_size` and the settings of `Testing`, as in
            `load_estimator`.
    """
    source, out, drawn = Path(source), Path(out), None if draw is None else Path(draw)
    if unknown := options.keys() - FOR_RANKS - OPTIONS:
        raise TypeError(f"predict() takes no argument {min(unknown)!r}")
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    keep_freed_memory()
    with Ranks(options) as ranks:
        loading = {key: options[key] for key in options.keys() & OPTIONS}
        estimator = load_estimator(
            model, input_size, precision, ranks.asked_device, boxes_given=bool(boxes), **loading
        )
        if drawn and not estimator.finds_joints:
            raise InputError(f"{model} finds boxes alone, so there are no skeletons to draw")
        if (table := labels_of(source)) is None:
            if images or boxes:
                raise InputError(
                    "--images and --boxes go with an annotation file, which has image ids"
                )
            lost = _predict_pictures(estimator, ranks, Source(source), out, drawn)
        else:
            least = options.get("min_score")
            lost = _predict_dataset(estimator, ranks, table, images, boxes, out, drawn, least)
        ranks.barrier()
    report_losses(lost if ranks.leads else [], out)
    ranks.say(f"The results are in {out}")


def _predict_pictures(
    estimator: Estimator, ranks: Ranks, source: Source, out: Path, drawn: Path | None
) -> list[str]:
    """Returns what could not be read."""
    results = out, POSES if estimator.finds_joints else BOXES
    claim([results, *(source.drawings(drawn) if drawn else [])], source.files)
    found = share(ranks, source, partial(_picture_poses, estimator), estimator.batching.turn)
    if not ranks.leads:
        for _ in found:
            pass
        return []
    with json_list(out) as append, source.artist(drawn) as show:
        # Reading again is cheaper than holding every picture until its batch has been run.
        read, again = 0, loaded(_in_full, source.again())
        for identity, poses in with_progress(found, "Predicting", source.count):
            picture, image = next(again) if drawn else (None, None)
            if isinstance(poses, InputError):
                source.lost.append(str(poses))
                continue
            read += 1
            for record in (
                pose_records(poses, identity)
                if estimator.finds_joints
                else box_records(poses.scored_boxes, identity)
            ):
                append(record)
            if picture and isinstance(image, Reduced):
                show(picture, draw_poses(image.pixels, poses, estimator.skeleton, 0))
            elif picture:
                source.lost.append(str(image))
        require_some(read, source.lost)
    return source.lost


def _picture_poses(
    estimator: Estimator, pictures: Iterator[Picture]
) -> Iterator[tuple[dict[str, Any], Poses | InputError]]:
    """Each picture's identity, with its poses from the operating threshold up or with a gap."""
    # With this much to spare, the network sees nearly what it would of the full picture.
    side = max(2 * estimator.useful_size, MIN_REDUCED_SIDE)

    def request(picture: Picture) -> tuple[tuple[dict[str, Any], int], Request | InputError]:
        if isinstance(image := attempt(picture.load, side), InputError):
            return (picture.identity, 1), image
        return (picture.identity, image.factor), Request(image.pixels)

    requests = loaded(request, pictures, estimator.batching.read_ahead)
    for (identity, factor), found in with_labels(estimator.run, requests):
        if isinstance(found, InputError):
            yield identity, found
            continue
        poses = found.poses.above(estimator.operating_threshold)
        yield identity, Affine.zoom(factor, factor).poses(poses) if factor > 1 else poses


def _in_full(picture: Picture) -> tuple[Picture, Reduced | InputError]:
    return picture, attempt(picture.load, np.inf)


def _predict_dataset(
    estimator: Estimator,
    ranks: Ranks,
    table: Annotations,
    images: str | Path | None,
    boxes: str | Path | None,
    out: Path,
    drawn: Path | None,
    min_score: float | None,
) -> list[str]:
    """Returns what could not be read."""
    table = located(table, images)
    rows, drawings = range(len(table)), []
    if drawn:
        require_folder(drawn, "a dataset's drawings")
        # The number tells apart the groups of one picture, and frames of the same name.
        drawings = [drawn / f"{row:06}-{table.path(row).stem}.jpg" for row in rows]
    results = result_files(out, table) if estimator.finds_joints else [(out, BOXES)]
    claim([*results, *((path, DRAWING) for path in drawings)], [boxes, *table.inputs])
    given = None if boxes is None else read_boxes(Path(boxes), table)

    work = partial(detections_or_gaps, estimator, table, boxes=given)
    shared = with_progress(
        share(ranks, rows, work, estimator.batching.turn), "Predicting", len(rows)
    )
    found = [each if isinstance(each, InputError) else each.poses for each in shared]
    if not ranks.leads:
        return []
    poses, lost = fill_gaps(found, Poses.of_boxes(np.zeros((0, 5)), len(table.skeleton)))
    poses = poses if min_score is None else [each.above(min_score) for each in poses]
    if not estimator.finds_joints:
        write_boxes(out, table, [each.scored_boxes for each in poses])
        return lost
    if lacking := np.array(table.skeleton.joints)[
        table.skeleton.positions_in(estimator.skeleton) < 0
    ].tolist():
        ranks.say(f"The model does not know the dataset's {', '.join(lacking)}.")
    write_results(out, table, poses)
    for row, path in enumerate(with_progress(drawings, "Drawing", len(rows)) if drawn else []):
        if isinstance(found[row], Poses):
            image, least = read_listed_image(table, row), estimator.operating_threshold
            write_drawing(path, draw_poses(image, poses[row], table.skeleton, least))
    return lost
