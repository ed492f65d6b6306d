"""`predict`: a checkpoint's poses in pictures, a video or a dataset, written to files."""

from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.files import json_list
from posearena.formats import read_annotations, result_files, write_results
from posearena.formats.coco.records import origin_and_size
from posearena.formats.coco.results import BOXES, POSES, completed, read_boxes, write_boxes
from posearena.formats.drawings import DRAWING, write_drawing
from posearena.formats.images import Reduced, read_listed_image
from posearena.formats.sources import Source, is_pictures
from posearena.gaps import around_gaps, attempt, report_losses, require_some
from posearena.inference import Estimator, Testing, tracked
from posearena.inference.annotated import listing_files, load_row, located, predict_loaded
from posearena.outputs import claim, require_folder
from posearena.progress import with_progress
from posearena.structures import Poses
from posearena.structures.geometry import Affine
from posearena.training import load_estimator
from posearena.training.ranks import Ranks

MIN_REDUCED_SIDE = 960
FOR_RANKS = {"devices", "num_nodes", "accelerator"}
FOR_LOADING = {"precision", "detector", "refiner", "min_score", *(f.name for f in fields(Testing))}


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
            `refiner`, `min_score` and the settings of `Testing`, as in `load_estimator`.
    """
    source, out, drawn = Path(source), Path(out), None if draw is None else Path(draw)
    if unknown := options.keys() - FOR_RANKS - FOR_LOADING:
        raise TypeError(f"predict() takes no argument {min(unknown)!r}")
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    with Ranks(options) as ranks:
        loading = {key: options[key] for key in options.keys() & FOR_LOADING}
        estimator = load_estimator(
            model, input_size, precision, ranks.device, boxes_given=bool(boxes), **loading
        )
        if drawn and not estimator.finds_joints:
            raise InputError(f"{model} finds boxes alone, so there are no skeletons to draw")
        if is_pictures(source):
            if images or boxes:
                raise InputError(
                    "--images and --boxes go with an annotation file, which has image ids"
                )
            lost = _predict_pictures(estimator, ranks, Source(source), out, drawn)
        else:
            least = options.get("min_score")
            lost = _predict_dataset(estimator, ranks, source, images, boxes, out, drawn, least)
        ranks.barrier()
    report_losses(lost if ranks.leads else [], out)
    ranks.say(f"The results are in {out}")


def track(model: str | Path, source: str | Path, out: str | Path, **options: Any) -> None:
    """Write a checkpoint's poses with identities.

    `options` are those of `load_estimator` and of `inference.tracked.track`.
    """
    loading = {key: options.pop(key) for key in options.keys() & FOR_LOADING}
    # The tracker can use given boxes while the model uses a detector's.
    alone = bool(options.get("boxes")) and not loading.get("detector")
    tracked.track(load_estimator(model, boxes_given=alone, **loading), source, out, **options)


def _predict_pictures(
    estimator: Estimator, ranks: Ranks, source: Source, out: Path, drawn: Path | None
) -> list[str]:
    """Returns what could not be read."""
    results = out, POSES if estimator.finds_joints else BOXES
    claim([results, *(source.drawings(drawn) if drawn else [])], source.files)
    # With this much to spare, the network sees nearly what it would of the full picture.
    side = max(2 * estimator.useful_size, MIN_REDUCED_SIDE)

    def work(loaded: Iterator[Reduced]) -> Iterator[Poses]:
        some = list(loaded)
        for (_, factor), poses in zip(some, estimator(each.pixels for each in some), strict=True):
            poses = poses.above(estimator.operating_threshold)
            yield Affine.zoom(factor, factor).poses(poses) if factor > 1 else poses

    found = ranks.share(source, partial(around_gaps, work), lambda each: attempt(each.load, side))
    if not ranks.leads:
        for _ in found:
            pass
        return []
    with json_list(out) as append, source.artist(drawn) as show:
        read = 0
        for picture, poses in with_progress(found, "Predicting", source.count):
            if isinstance(poses, InputError):
                source.lost.append(str(poses))
                continue
            read, (key, shapes) = read + 1, _shapes(poses, estimator)
            for shape, score in zip(shapes, poses.scores.tolist(), strict=True):
                result = {"category_id": 1, key: shape.ravel().tolist(), "score": score}
                append(picture.identity | result)
            if drawn:
                show(picture, draw_poses(picture.load(np.inf).pixels, poses, estimator.skeleton, 0))
        require_some(read, source.lost)
    return source.lost


def _shapes(poses: Poses, estimator: Estimator) -> tuple[str, np.ndarray]:
    """The key under which COCO results hold these people, and its value for each."""
    if estimator.finds_joints:
        return "keypoints", np.dstack([completed(poses).joints, poses.joint_scores])
    return "bbox", origin_and_size(poses.scored_boxes[:, :4])


def _predict_dataset(
    estimator: Estimator,
    ranks: Ranks,
    source: Path,
    images: str | Path | None,
    boxes: str | Path | None,
    out: Path,
    drawn: Path | None,
    min_score: float | None,
) -> list[str]:
    """Returns what could not be read."""
    table = located(read_annotations(source), images)
    rows, drawings = range(len(table)), []
    if drawn:
        require_folder(drawn, "a dataset's drawings")
        # The number tells apart the groups of one picture, and frames of the same name.
        drawings = [drawn / f"{row:06}-{table.path(row).stem}.jpg" for row in rows]
    results = result_files(out, table) if estimator.finds_joints else [(out, BOXES)]
    claim([*results, *((path, DRAWING) for path in drawings)], [boxes, *listing_files(source)])
    given = None if boxes is None else read_boxes(Path(boxes), table)

    def work(loaded: Iterator[tuple[int, np.ndarray]]) -> Iterator[Poses]:
        return predict_loaded(estimator, table, given, list(loaded))

    shared = ranks.share(rows, partial(around_gaps, work), partial(attempt, load_row, table))
    found = [each for _, each in with_progress(shared, "Predicting", len(rows))]
    if not ranks.leads:
        return []
    lost = [str(each) for each in found if isinstance(each, InputError)]
    require_some(len(found) - len(lost), lost)
    nobody = Poses.of_boxes(np.zeros((0, 5)), len(table.skeleton))
    poses = [each if isinstance(each, Poses) else nobody for each in found]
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
