"""The settings that follow from a `Survey`, the hardware and the budget, each with its reason."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from posearena.inference.inputs import MAX_INPUT_SIZE, SIZE_MULTIPLE
from posearena.recipes.survey import Survey

BODY_PIXELS = 60  # The size of a usual body in the input. COCO's people have it at 448.
GPU_GROWTH = 1.5
MOST_ENLARGED = 2.0  # Enlarging adds no detail, but gives small bodies more cells.
CROP_MARGIN = 1.3
ANY_WAY = 100  # Degrees between the bodies' axes.
ALIKE = 2.0  # The ratio of large bodies' length to small ones', below which all are of one size.
LONG_MINUTES = 15  # On a GPU, a ResNet-50 has caught up by then.


class Choice(NamedTuple):
    """Values under dotted keys, and why."""

    settings: dict[str, Any]
    reason: str


def input_choice(survey: Survey, on_gpu: bool, noun: str) -> Choice:
    wanted = BODY_PIXELS * (GPU_GROWTH if on_gpu else 1) / survey.size
    size = _side(min(wanted, MOST_ENLARGED * survey.side), 4 * SIZE_MULTIPLE, MAX_INPUT_SIZE)
    length = survey.lengths[1]
    return Choice(
        {"data.input_size": size},
        f"a usual {noun} is {length * survey.side:.0f} px long in a picture of {survey.side:.0f}, "
        f"and will be {length * size:.0f} px long in the input",
    )


def shape_choices(survey: Survey, input_size: int, on_gpu: bool) -> Iterator[Choice]:
    """The crops, the augmentation and the anchors."""
    small, usual, large, largest = (input_size * length for length in survey.lengths)
    crop = _side(CROP_MARGIN * large, 3 * SIZE_MULTIPLE, 512 if on_gpu else 320)
    yield Choice({"data.crop_size": crop}, f"three in four are up to {large:.0f} px long there")

    turns = survey.turn >= ANY_WAY
    if survey.axis:
        degrees = 180 if turns else int(np.clip(round(survey.turn / 2), 25, 50))
        yield Choice(
            {"data.augmentation.degrees": degrees, "data.augmentation.turned": 1 if turns else 0.5},
            f"the lines from {survey.axis[0]} to {survey.axis[1]} lie within {survey.turn:.0f}° "
            + ("of each other, so any turn is natural" if turns else "of each other"),
        )
    zoom = [0.85, 1.18] if largest < ALIKE * small else [0.7, 1.4]
    yield Choice({"data.augmentation.zoom": zoom}, f"most are {small:.0f} to {largest:.0f} px long")

    low, middle, _, high = survey.shapes
    shapes = [0.5, 1, 2] if turns else [round(each, 2) for each in (low, middle, high)]
    anchors = {"anchor_size": round(survey.size * input_size / 15, 1), "anchor_shapes": shapes}
    yield Choice(
        {f"models.mask-rcnn.model.init_args.heads.{key}": each for key, each in anchors.items()},
        "the anchors have their sizes and shapes",
    )
    height = _side(2 * usual, 3 * SIZE_MULTIPLE, 256 if on_gpu else 224)
    ratio = 1 if turns else np.clip(middle, 0.7, 1.4)
    size = [height / max(ratio, 1), height * min(ratio, 1)]
    yield Choice(
        {"models.top-down.model.init_args.size": [_side(s, 2 * SIZE_MULTIPLE, 256) for s in size]},
        "a crop of one body has its shape, and twice the detail",
    )


def trunk_choice(on_gpu: bool, minutes: float) -> Choice:
    if not on_gpu:
        trunk = {"name": "resnet18.tv_in1k", "width": 64, "max_stride": 16, "frozen_stride": 4}
        return _trunk(trunk, 12, "a CPU takes the most steps with a short ResNet-18")
    if minutes < LONG_MINUTES:
        trunk = {"name": "resnet18.tv_in1k", "width": 128, "max_stride": 32, "frozen_stride": 0}
        return _trunk(trunk, 32, "there is a GPU, and little time")
    trunk = {"name": "resnet50.a1_in1k", "width": 128, "max_stride": 32, "frozen_stride": 0}
    return _trunk(trunk, 32, "there is a GPU, and time for a deeper network")


def _trunk(trunk: dict[str, Any], batch_size: int, reason: str) -> Choice:
    settings = {f"trunk.{key}": value for key, value in trunk.items()}
    return Choice(settings | {"data.batch_size": batch_size}, reason)


def _side(pixels: float, least: int, most: int) -> int:
    return int(np.clip(SIZE_MULTIPLE * round(pixels / SIZE_MULTIPLE), least, most))
