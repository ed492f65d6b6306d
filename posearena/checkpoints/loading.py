"""`load_estimator`: a model of any kind, with the stages that go around it."""

from copy import copy
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from posearena.checkpoints.detectors import load_detector
from posearena.checkpoints.opening import open_model
from posearena.errors import InputError, naming, require_positive
from posearena.inference import Estimator, Testing
from posearena.inference.detectors import DetectorSettings
from posearena.inference.ready_made import DEFAULT_DETECTOR, is_ready_made
from posearena.inference.two_stage import TwoStageEstimator

OPTIONS = {"precision", "batch_size", "detector", "refiner", "min_score"}
OPTIONS |= {each.name for each in fields(Testing)}


def load_estimator(
    checkpoint: Path | str,
    input_size: int | None = None,
    precision: str = "auto",
    device: torch.device | str | None = None,
    *,
    detector: DetectorSettings | Path | str | None = None,
    refiner: Path | str | None = None,
    boxes_given: bool = False,
    min_score: float | None = None,
    batch_size: int | None = None,
    **testing: Any,
) -> Estimator:
    """A trained model, ready to predict. By default it runs as its recipe said.

    Args:
        checkpoint: A `model.ckpt`, its folder, an exported `.onnx` file, or a ready-made model such
            as `keypoint-rcnn`.
        detector: Gives a top-down model its boxes, and filters a bottom-up model's people.
        refiner: A single-person model that takes a second look at each pose.
        boxes_given: Boxes will come with the images, so ViTPose needs no detector of its own.
        min_score: Its `operating_threshold`, in place of the one that `fit` chose.
        batch_size: The most images in one pass of a network. By default, what suits the device.
        testing: Settings of `Testing`, such as `mirror=False` or `scales=[0.7, 1, 1.3]`.
    """
    if detector is not None and boxes_given:
        raise InputError("give either --boxes or --detector")
    if batch_size is not None:
        require_positive(batch_size=batch_size)
    testing |= {} if input_size is None else {"input_size": input_size}
    estimator = open_model(checkpoint, testing, precision, device).estimator
    estimator.operate_at(min_score)
    if is_ready_made(checkpoint) and estimator.needs_boxes and not boxes_given:
        detector = detector or DEFAULT_DETECTOR
    estimator = with_stages(estimator, detector, refiner)
    if batch_size is not None:
        estimator.batch_by(batch_size)
    return estimator


def with_stages(
    estimator: Estimator,
    detector: DetectorSettings | Path | str | None,
    refiner: Path | str | None,
) -> Estimator:
    """The estimator with these, on its device and in its precision."""
    estimator, where = copy(estimator), (estimator.precision, estimator.device)
    if not estimator.finds_joints and (detector or refiner):
        raise InputError("this model finds boxes alone, so it takes no detector or refiner")
    if refiner is not None:
        second = open_model(refiner, {}, *where).estimator
        with naming(Path(refiner)):
            estimator.refiner = require_refiner(second, estimator)
    if detector is not None:
        estimator.detector = load_detector(detector, *where)
    return estimator


def require_refiner(second: Estimator, first: Estimator) -> TwoStageEstimator:
    if not isinstance(second, TwoStageEstimator):
        raise InputError("a refiner is a single-person network, such as a TwoStage model")
    second.skeleton.require_shared(first.skeleton)
    return second
