"""`predict`: a checkpoint's poses in pictures, a video or a dataset, written to files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.files import json_list, refuse_overwriting
from posearena.formats import read_annotations, write_results
from posearena.formats.coco.folders import has_splits
from posearena.formats.coco.records import origin_and_size
from posearena.formats.coco.results import completed, read_boxes, write_boxes
from posearena.formats.images import (
    IMAGE_SUFFIXES,
    Reduced,
    list_images,
    read_listed_image,
    read_reduced,
    write_image,
)
from posearena.formats.video import (
    VIDEO_SUFFIXES,
    VideoWriter,
    count_frames,
    frame_rate,
    read_frames,
)
from posearena.inference import Estimator, Testing, tracked
from posearena.inference.annotated import load_row, located, predict_loaded, refuse_replacing_labels
from posearena.progress import with_progress
from posearena.structures import Annotations, Poses
from posearena.structures.geometry import Affine
from posearena.training import load_estimator
from posearena.training.opening import model_files
from posearena.training.ranks import Ranks

MIN_REDUCED_SIDE = 960
FOR_RANKS = {"devices", "num_nodes", "accelerator"}
FOR_LOADING = {"precision", "detector", "refiner", *(each.name for each in fields(Testing))}


class Picture(NamedTuple):
    """What identifies a picture in a result, the name for its drawing, and how to load it."""

    identity: dict[str, Any]
    name: str
    load: Callable[[float], Reduced]
    """Given the longer side that is needed, in pixels."""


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

    Args:
        source: An image, a folder of them, a video, or annotations that list images.
        images: The folder that the annotations' file names are relative to.
        boxes: COCO box results for the annotations' images, in place of a detector.
        draw: Where to draw skeletons: a folder or, for one image or a video, a file of that kind.
        options: `devices`, `num_nodes` and `accelerator`, as in Lightning's Trainer; `detector`,
            `refiner`, `scales`, `mirror` and the rest of `Testing`, as in `load_estimator`.
    """
    source, out, drawn = Path(source), Path(out), None if draw is None else Path(draw)
    if unknown := options.keys() - FOR_RANKS - FOR_LOADING:
        raise TypeError(f"predict() takes no argument {min(unknown)!r}")
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    refuse_overwriting([out, drawn], [source, boxes, images, *model_files(model, options)])
    refuse_replacing_labels(out, source)
    ranks = Ranks(options)
    loading = {key: options[key] for key in options.keys() & FOR_LOADING}
    estimator = load_estimator(
        model, input_size, precision, ranks.device, boxes_given=bool(boxes), **loading
    )
    if drawn and not estimator.finds_joints:
        raise InputError(f"{model} finds boxes alone, so there are no skeletons to draw")
    paths = list_images(source) if source.is_dir() else [source]
    has_pictures = any(path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES for path in paths)
    if has_pictures and not has_splits(source):
        if images or boxes:
            raise InputError("--images and --boxes go with an annotation file, which has image ids")
        _predict_pictures(estimator, ranks, source, out, drawn)
    else:
        table = located(read_annotations(source), images)
        given = None if boxes is None else read_boxes(Path(boxes), table)
        _predict_dataset(estimator, ranks, table, given, out, drawn)
    ranks.barrier()
    ranks.say(f"The results are in {out}")


def track(model: str | Path, source: str | Path, out: str | Path, **options: Any) -> None:
    """Write a checkpoint's poses with identities.

    `options` are those of `load_estimator` and of `inference.tracked.track`.
    """
    refuse_overwriting([out, options.get("draw")], model_files(model, options))
    loading = {key: options.pop(key) for key in options.keys() & FOR_LOADING}
    # The tracker can use given boxes while the model uses a detector's.
    alone = bool(options.get("boxes")) and not loading.get("detector")
    tracked.track(load_estimator(model, boxes_given=alone, **loading), source, out, **options)


def _predict_pictures(
    estimator: Estimator, ranks: Ranks, source: Path, out: Path, drawn: Path | None
) -> None:
    pictures, count = _pictures(source)
    # With this much to spare, the network sees nearly what it would of the full picture.
    side = max(2 * estimator.useful_size, MIN_REDUCED_SIDE)

    def work(some: list[Reduced]) -> Iterator[Poses]:
        for (_, factor), poses in zip(some, estimator(each.pixels for each in some), strict=True):
            yield Affine.zoom(factor, factor).poses(poses) if factor > 1 else poses

    found = ranks.share(pictures, work, lambda picture: picture.load(side))
    if not ranks.leads:
        for _ in found:
            pass
        return
    with json_list(out) as append, _artist(drawn, source) as show:
        for picture, poses in with_progress(found, "Predicting", count):
            key, shapes = _shapes(poses, estimator)
            for shape, score in zip(shapes, poses.scores.tolist(), strict=True):
                result = {"category_id": 1, key: shape.ravel().tolist(), "score": score}
                append(picture.identity | result)
            if drawn:
                full = picture.load(np.inf).pixels
                show(picture.name, draw_poses(full, poses, estimator.skeleton))


def _shapes(poses: Poses, estimator: Estimator) -> tuple[str, np.ndarray]:
    """The key under which COCO results hold these people, and its value for each."""
    if estimator.finds_joints:
        return "keypoints", np.dstack([completed(poses).joints, poses.joint_scores])
    return "bbox", origin_and_size(poses.scored_boxes[:, :4])


def _predict_dataset(
    estimator: Estimator,
    ranks: Ranks,
    table: Annotations,
    boxes: list[np.ndarray] | None,
    out: Path,
    drawn: Path | None,
) -> None:
    if drawn and drawn.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES:
        raise InputError(f"{drawn}: a dataset is drawn into a folder")
    rows, work = range(len(table)), partial(predict_loaded, estimator, table, boxes)
    found = ranks.share(rows, work, partial(load_row, table))
    poses = [each for _, each in with_progress(found, "Predicting", len(rows))]
    if not ranks.leads:
        return
    if not estimator.finds_joints:
        return write_boxes(out, table, [found.scored_boxes for found in poses])
    if lacking := [
        joint for joint in table.skeleton.joints if joint not in estimator.skeleton.joints
    ]:
        ranks.say(f"The model does not know the dataset's {', '.join(lacking)}.")
    write_results(out, table, poses)
    if drawn:
        for row in with_progress(rows, "Drawing", len(rows)):
            picture = draw_poses(read_listed_image(table, row), poses[row], table.skeleton)
            # The number tells apart the groups of one picture, and frames of the same name.
            write_image(drawn / f"{row:06}-{table.path(row).stem}.jpg", picture)


def _pictures(source: Path) -> tuple[Iterator[Picture], int | None]:
    """The pictures of a video, a folder or one file, and about how many there are."""
    if source.is_file() and source.suffix.lower() in VIDEO_SUFFIXES:
        frames = (
            Picture({"image_id": index, "seconds": seconds}, f"{index:06}.jpg", _held(image))
            for index, seconds, image in read_frames(source)
        )
        return frames, count_frames(source)
    paths = list_images(source) if source.is_dir() else [source]
    # Names like COCO's `000000000785.jpg` are ids already. Other pictures are counted from 1.
    numbers = [int(path.stem) for path in paths if path.stem.isdecimal() and len(path.stem) < 19]
    ids = numbers if len(set(numbers)) == len(paths) else range(1, len(paths) + 1)
    files = (
        Picture(
            {"image_id": number, "file_name": path.name}, path.name, partial(read_reduced, path)
        )
        for number, path in zip(ids, paths, strict=True)
    )
    return files, len(paths)


def _held(image: np.ndarray) -> Callable[[float], Reduced]:
    return lambda _: Reduced(image)


@contextmanager
def _artist(path: Path | None, source: Path) -> Iterator[Callable[[str, np.ndarray], None]]:
    """Saves named pictures to a video, to one picture's file, or into a folder."""
    suffix = path.suffix.lower() if path else ""
    if path is None:
        yield lambda *_: None
    elif suffix in VIDEO_SUFFIXES:
        with VideoWriter(path, frame_rate(source)) as video:
            yield lambda _, picture: video.write(picture)
    elif suffix in IMAGE_SUFFIXES:
        if source.suffix.lower() not in IMAGE_SUFFIXES:
            raise InputError(f"{source} has many pictures, so --draw needs a folder or a video")
        yield lambda _, picture: write_image(path, picture)
    elif suffix[1:].isalpha() and not path.is_dir():
        raise InputError(f"{path}: draw into a folder, or a picture or video such as .jpg or .mp4")
    else:
        if (path / source.name).resolve() == source.resolve():
            raise InputError(f"drawing into {path} would overwrite {source}")
        yield lambda name, picture: write_image(path / name, picture)
