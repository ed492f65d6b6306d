"""The sections that show the same images under the labels and under each model."""

from collections.abc import Iterable, Mapping
from io import BytesIO

import numpy as np
from PIL import Image

from posearena.benchmarks.results import Comparison, Example
from posearena.drawing.skeletons import draw_poses
from posearena.formats.listed import listed_file, read_listed_image
from posearena.leaderboard.pages import (
    Block,
    Picture,
    Pictures,
    Section,
    figure,
)
from posearena.reporting.finding import labelled_bodies
from posearena.structures import Annotations, Poses
from posearena.structures.geometry import Affine

PANEL = (440, 330)
BLANK = 235
MARGIN = 1.25  # Around the people, as a multiple of their extent.


def examples(
    comparison: Comparison, truth: Annotations, poses: Mapping[str, list[Poses]]
) -> Section:
    text = comparison.worded(
        "The same images under each model, from few {nouns} to many. Beside each name is its "
        "poses' mean keypoint similarity to the labels, from 0 to 1. Poses under a model's "
        "threshold, and weak joints, are not drawn."
    )
    if not all(has_picture(truth, example.row) for example in comparison.examples):
        text += " Where the picture was not found, the poses are drawn on grey."
    return Section(
        "Examples", [text, *_gallery("example", comparison.examples, comparison, truth, poses)]
    )


def disputed(
    comparison: Comparison, truth: Annotations, poses: Mapping[str, list[Poses]]
) -> Section | str:
    if not comparison.disputed:
        return "Images of disagreement need two models whose poses differ."
    text = "The widest gaps between the best and the worst model, summed over an image's {nouns}."
    gallery = _gallery("disputed", comparison.disputed, comparison, truth, poses)
    return Section("Where the models disagree most", [comparison.worded(text), *gallery])


def _gallery(
    prefix: str,
    shown: list[Example],
    comparison: Comparison,
    truth: Annotations,
    poses: Mapping[str, list[Poses]],
) -> list[Block]:
    blocks: list[Block] = []
    least = {model.name: model.min_score for model in comparison.models}
    for number, example in enumerate(shown):
        titles = ["labels", *(f"{name}: {figure(example.similarity[name], 2)}" for name in poses)]
        drawn = _panels(truth, example.row, (poses[m][example.row].above(least[m]) for m in poses))
        pictures = [
            Picture(title, f"{prefix}-{number}-{column}.jpeg", content)
            for column, (title, content) in enumerate(zip(titles, drawn, strict=True))
        ]
        blocks += [
            f"{example.file}, with {labelled_bodies(example.people, comparison)}",
            Pictures(pictures, small=True),
        ]
    return blocks


def _panels(truth: Annotations, row: int, found: Iterable[Poses]) -> list[bytes]:
    """JPEG files: the labels, then each of `found`. Where the picture is missing, on plain grey."""
    people = truth.people_in(row).as_poses()
    image = read_listed_image(truth, row) if has_picture(truth, row) else None
    if image is not None and truth.images.regions is None:
        extent = np.array(image.shape[1::-1])
        centre = (extent - 1) / 2
    else:
        low, high = np.nanmin(people.joints, axis=(0, 1)), np.nanmax(people.joints, axis=(0, 1))
        centre, extent = (low + high) / 2, MARGIN * (high - low).clip(PANEL[1] / 4)
    warp = Affine.crop(centre, (PANEL / extent).min(), PANEL)
    blank = np.full((*PANEL[::-1], 3), BLANK, np.uint8)
    panel = blank if image is None else warp.image(image, PANEL)
    return [
        jpeg(draw_poses(panel, warp.poses(each), truth.skeleton, 0)) for each in (people, *found)
    ]


def has_picture(truth: Annotations, row: int) -> bool:
    return bool(truth.images.files[row]) and listed_file(truth, row).is_file()


def jpeg(picture: np.ndarray, quality: int = 85) -> bytes:
    with BytesIO() as file:
        Image.fromarray(picture).save(file, "jpeg", quality=quality, optimize=True)
        return file.getvalue()
