"""`predict`: a checkpoint's poses in pictures, a video or a dataset, written to files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.files import atomic
from posearena.formats import read_annotations, write_results
from posearena.formats.coco.results import completed, read_boxes
from posearena.formats.images import (
    IMAGE_SUFFIXES,
    list_images,
    read_image,
    read_listed_image,
    write_image,
)
from posearena.formats.video import (
    VIDEO_SUFFIXES,
    VideoWriter,
    count_frames,
    frame_rate,
    read_frames,
)
from posearena.inference import Estimator
from posearena.inference.annotated import predict_rows
from posearena.progress import with_progress
from posearena.structures import Poses
from posearena.training import load_estimator

Picture = tuple[dict[str, Any], np.ndarray]  # What identifies it in a result, and its pixels.


def predict(
    model: str | Path,
    source: str | Path,
    out: str | Path,
    images: str | Path | None = None,
    boxes: str | Path | None = None,
    draw: str | Path | None = None,
    input_size: int | None = None,
    precision: str = "auto",
) -> None:
    """Write the poses in `source` to `out`, as COCO results or in a dataset's own result format.

    Args:
        source: An image, a folder of them, a video, or annotations that list images.
        images: The folder that the annotations' file names are relative to.
        boxes: COCO box results for the annotations' images, in place of a top-down detector.
        draw: Where to draw skeletons: a folder or, for one image or a video, a file of that kind.
    """
    source, out, drawn = Path(source), Path(out), None if draw is None else Path(draw)
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    for output in out, drawn:
        if output and output.resolve() in [Path(p).resolve() for p in (source, model, boxes) if p]:
            raise InputError(f"{output} is an input, and would be overwritten")
    estimator = load_estimator(model, input_size, precision)
    paths = list_images(source) if source.is_dir() else [source]
    if not any(path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES for path in paths):
        return _predict_dataset(estimator, source, out, images, boxes, drawn)
    if images or boxes:
        raise InputError("--images and --boxes go with an annotation file, which has image ids")
    if source.is_file() and source.suffix.lower() in VIDEO_SUFFIXES:
        count = count_frames(source)
        pictures: Iterable[Picture] = (
            ({"image_id": frame.index, "seconds": frame.seconds}, frame.image)
            for frame in read_frames(source)
        )
    else:
        count = len(paths)
        pictures = (
            ({"image_id": number, "file_name": path.name}, read_image(path))
            for number, path in zip(_image_ids(paths), paths, strict=True)
        )
    pictures, ahead = tee(with_progress(pictures, "Predicting", count))
    found = estimator.stream(image for _, image in ahead)
    with _result_writer(out) as write, _artist(drawn, source) as show:
        for (identity, image), (poses, _) in zip(pictures, found, strict=True):
            write(identity, poses)
            if drawn:
                name = identity.get("file_name", f"{identity['image_id']:06}.jpg")
                show(name, draw_poses(image, poses, estimator.skeleton))


def _predict_dataset(
    estimator: Estimator,
    source: Path,
    out: Path,
    images: str | Path | None,
    boxes: str | Path | None,
    drawn: Path | None,
) -> None:
    table = read_annotations(source)
    table = table if images is None else replace(table, root=Path(images))
    if len(table) and not table.path(0).exists():
        raise InputError(f"{table.path(0)} is missing; say where the images are, with --images DIR")
    if drawn and drawn.resolve() == table.root.resolve():
        raise InputError(f"{drawn} holds the dataset's images, which would be overwritten")
    given = None if boxes is None else read_boxes(Path(boxes), table)
    found = predict_rows(estimator, table, range(len(table)), given)
    poses = list(with_progress(found, "Predicting", len(table)))
    write_results(out, table, poses)
    if drawn:
        for row in with_progress(range(len(table)), "Drawing", len(table)):
            # File names come from a user's file, and ids tell the groups of one image apart.
            name = f"{row:06}-{table.path(row).stem}.jpg"
            write_image(
                drawn / name, draw_poses(read_listed_image(table, row), poses[row], table.skeleton)
            )


def _image_ids(paths: list[Path]) -> list[int]:
    """The numbers in names like COCO's `000000000785.jpg`; otherwise a count from 1."""
    numbers = [int(path.stem) for path in paths if path.stem.isdecimal()]
    return numbers if len(set(numbers)) == len(paths) else list(range(1, len(paths) + 1))


@contextmanager
def _result_writer(path: Path) -> Iterator[Callable[[dict[str, Any], Poses], None]]:
    """Writes COCO results as they come, so that a long video needs no more memory than a short."""
    with atomic(path) as scratch, scratch.open("wb") as file:

        def write(identity: dict[str, Any], poses: Poses) -> None:
            triples = np.dstack([completed(poses).joints, poses.joint_scores])
            for pose, score in zip(triples, poses.scores.tolist(), strict=True):
                row = pose.ravel().tolist()
                record = identity | {"category_id": 1, "keypoints": row, "score": score}
                file.write(b",\n" * (file.tell() > 1) + msgspec.json.encode(record))

        file.write(b"[")
        yield write
        file.write(b"]\n")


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
    else:
        if (path / source.name).resolve() == source.resolve():
            raise InputError(f"drawing into {path} would overwrite {source}")
        yield lambda name, picture: write_image(path / name, picture)
