"""`predict`: a checkpoint's poses in pictures, a video or a dataset, written to files."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from posearena.checkpoints.loading import OPTIONS, load_estimator
from posearena.compiling import briefly
from posearena.distributed.ranks import Ranks
from posearena.distributed.sharing import share
from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.formats.drawings import DRAWING, write_drawing
from posearena.formats.images import IMAGE_SUFFIXES, Reduced
from posearena.formats.listed import read_listed_image
from posearena.formats.pose_output import ListedOutput, PoseOutput, pose_format
from posearena.formats.results import read_boxes
from posearena.formats.sources import Picture, Source, labels_of
from posearena.formats.video import is_video
from posearena.gaps import attempt, fill_gaps, report_losses, require_some
from posearena.inference import Estimator
from posearena.inference.annotated import detections_or_gaps, located
from posearena.inference.exported.engines import QUICKEST_TO_START
from posearena.inference.pictures import origin_of, picture_poses
from posearena.inference.wrappers.resumed import resumable
from posearena.memory import keep_freed_memory
from posearena.outputs import claim, require_folder
from posearena.prefetch import loaded
from posearena.progress import with_progress
from posearena.structures import Poses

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
    *,
    format: str | None = None,
    fps: float | None = None,
    category: str | None = None,
    **options: Any,
) -> None:
    """Write the poses in `source` to `out`.

    A dataset's own results have all the poses, and any other output has those from the model's
    operating threshold up. If some pictures cannot be read, the rest are written and then an
    `InputError` names them.

    Args:
        source: An image, a folder of them, a video, or annotations that list images.
        images: The folder that the annotations' file names are relative to.
        boxes: COCO box results for the annotations' images, in place of a detector.
        draw: Where to draw skeletons: a folder or, for one image or a video, a file of that kind.
        format: Such as `dlc` or `yolo`. By default the ending of `out` chooses, and any that
            names no format gives COCO results, or a dataset's own.
        fps: The rate at which the frames were taken.
        category: The one kind of body to read, of annotations that have several.
        options: `devices`, `num_nodes` and `accelerator`, as in Lightning's Trainer; `detector`,
            `refiner`, `min_score`, `batch_size`, `engine` and the settings of `Testing`, as in
            `load_estimator`.
    """
    source, out, drawn = Path(source), Path(out), None if draw is None else Path(draw)
    if unknown := options.keys() - FOR_RANKS - OPTIONS:
        raise TypeError(f"predict() takes no argument {min(unknown)!r}")
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    chosen = pose_format(out, format)
    keep_freed_memory()
    with Ranks(options) as ranks:
        loading = {key: options[key] for key in options.keys() & OPTIONS}
        loading |= {"boxes_given": bool(boxes), "video": is_video(source)}
        if is_lone := source.suffix.lower() in IMAGE_SUFFIXES and not loading["video"]:
            loading["engine"] = loading.get("engine") or QUICKEST_TO_START
        estimator = load_estimator(model, input_size, precision, ranks.asked_device, **loading)
        if drawn and not estimator.finds_joints:
            raise InputError(f"{model} finds boxes alone, so there are no skeletons to draw")
        if chosen and chosen.name != "coco" and not estimator.finds_joints:
            raise InputError(f"{model} finds boxes alone, and {chosen.name} holds poses")
        if (table := labels_of(source, category)) is None:
            if images or boxes or category:
                raise InputError("--images, --boxes and --category go with an annotation file")
            pictures, estimator.only_real = Source(source, fps), True
            origin = origin_of(estimator, source, model, pictures.is_video)
            output = PoseOutput(out, chosen, origin)
            work = model, pictures.files, input_size, loading, ranks.count
            with resumable(estimator, out, work, rank=ranks.rank) as resumed, briefly(is_lone):
                lost = _predict_pictures(resumed, ranks, pictures, output, drawn)
        else:
            table, least = located(table, images), options.get("min_score")
            origin = replace(origin_of(estimator, source, model), skeleton=table.skeleton)
            listed = ListedOutput(PoseOutput(out, chosen, origin), table, fps)
            lost = _predict_dataset(estimator, ranks, listed, boxes, drawn, least)
        ranks.barrier()
    report_losses(lost if ranks.leads else [], out)
    ranks.say(f"The results are in {out}")


def _predict_pictures(
    estimator: Estimator, ranks: Ranks, source: Source, output: PoseOutput, drawn: Path | None
) -> list[str]:
    """Returns what could not be read."""
    claim([*output.files, *(source.drawings(drawn) if drawn else [])], source.files)
    found = share(ranks, source, partial(picture_poses, estimator), estimator.batching.turn)
    if not ranks.leads:
        for _ in found:
            pass
        return []
    with output.writer() as write, source.artist(drawn) as show:
        # Reading again is cheaper than holding every picture until its batch has been run.
        read, again = 0, loaded(_in_full, source.again())
        for place, poses in with_progress(found, "Predicting", source.count):
            picture, image = next(again) if drawn else (None, None)
            if isinstance(poses, InputError):
                source.lost.append(str(poses))
                continue
            read += 1
            write(place, poses)
            if picture and isinstance(image, Reduced):
                show(picture, draw_poses(image.pixels, poses, estimator.skeleton, 0))
            elif picture:
                source.lost.append(str(image))
        require_some(read, source.lost)
    return source.lost


def _in_full(picture: Picture) -> tuple[Picture, Reduced | InputError]:
    return picture, attempt(picture.load, np.inf)


def _predict_dataset(
    estimator: Estimator,
    ranks: Ranks,
    output: ListedOutput,
    boxes: str | Path | None,
    drawn: Path | None,
    min_score: float | None,
) -> list[str]:
    """Returns what could not be read."""
    table = output.table
    rows, drawings = range(len(table)), []
    if drawn:
        require_folder(drawn, "a dataset's drawings")
        # The number tells apart the groups of one picture, and frames of the same name.
        drawings = [drawn / f"{row:06}-{table.path(row).stem}.jpg" for row in rows]
    claim([*output.files, *((path, DRAWING) for path in drawings)], [boxes, *table.inputs])
    given = None if boxes is None else read_boxes(Path(boxes), table)

    work = partial(detections_or_gaps, estimator, table, boxes=given)
    shared = with_progress(
        share(ranks, rows, work, estimator.batching.turn), "Predicting", len(rows)
    )
    found = [each if isinstance(each, InputError) else each.poses for each in shared]
    if not ranks.leads:
        return []
    poses, lost = fill_gaps(found, Poses.of_boxes(np.zeros((0, 5)), len(table.skeleton)))
    least = min_score if output.is_for_scoring else estimator.operating_threshold
    poses = poses if least is None else [each.above(least) for each in poses]
    lacking = np.array(table.skeleton.joints)[table.skeleton.positions_in(estimator.skeleton) < 0]
    if len(lacking) and estimator.finds_joints:
        ranks.say(f"The model does not know the dataset's {', '.join(lacking)}.")
    output.write(poses, [isinstance(each, Poses) for each in found])
    for row, path in enumerate(with_progress(drawings, "Drawing", len(rows)) if drawn else []):
        if isinstance(found[row], Poses):
            image, least = read_listed_image(table, row), estimator.operating_threshold
            write_drawing(path, draw_poses(image, poses[row], table.skeleton, least))
    return lost
