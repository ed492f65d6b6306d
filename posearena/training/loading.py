"""`load_estimator`: a checkpoint or a ready-made model, with the stages that go around it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from posearena.errors import InputError
from posearena.formats.jsonfiles import naming
from posearena.inference import Estimator
from posearena.inference.detectors import DetectorSettings
from posearena.inference.ready_made import DEFAULT_DETECTOR, is_ready_made, load_ready_made
from posearena.inference.two_stage import TwoStageEstimator
from posearena.training.checkpoints import Opened, open_checkpoint
from posearena.training.detectors import load_detector


def load_estimator(
    checkpoint: Path | str,
    input_size: int | None = None,
    precision: str = "auto",
    device: torch.device | str | None = None,
    *,
    detector: DetectorSettings | Path | str | None = None,
    refiner: Path | str | None = None,
    boxes_given: bool = False,
    **testing: Any,
) -> Estimator:
    """A trained model, ready to predict. By default it runs as its recipe said.

    Args:
        checkpoint: A `model.ckpt`, its folder, or a ready-made model such as `keypoint-rcnn`.
        detector: Gives a top-down model its boxes, and filters a bottom-up model's people.
        refiner: A single-person model that takes a second look at each pose.
        boxes_given: Boxes will come with the images, so ViTPose needs no detector of its own.
        testing: Settings of `Testing`, such as `mirror=False` or `scales=[0.7, 1, 1.3]`.
    """
    if detector is not None and boxes_given:
        raise InputError("give either --boxes or --detector")
    testing |= {} if input_size is None else {"input_size": input_size}
    estimator, saved, _ = open_model(checkpoint, testing, precision, device)
    if saved is None and estimator.needs_boxes and not boxes_given:
        detector = detector or DEFAULT_DETECTOR
    return with_stages(estimator, detector, refiner)


def open_model(
    model: Path | str,
    testing: dict[str, Any],
    precision: str = "auto",
    device: torch.device | str | None = None,
) -> Opened:
    """`testing` is laid over the model's own."""
    if not is_ready_made(str(model)):
        return open_checkpoint(model, testing, precision, device)
    estimator = load_ready_made(str(model), None, precision, device)
    with naming(Path(model)):
        if testing.get("decoder"):
            raise InputError("testing.decoder does not apply to this kind of model")
        return Opened(estimator.tested(estimator.testing.changed(testing)))


def with_stages(
    estimator: Estimator,
    detector: DetectorSettings | Path | str | None,
    refiner: Path | str | None,
) -> Estimator:
    """The estimator with these, on its device and in its precision."""
    where = estimator.precision, estimator.device
    if not estimator.finds_joints and (detector or refiner):
        raise InputError("this model finds boxes alone, so it takes no detector or refiner")
    if refiner is not None:
        second = open_model(refiner, {}, *where).estimator
        with naming(Path(refiner)):
            estimator = replace(estimator, refiner=require_refiner(second, estimator))
    if detector is not None:
        estimator = replace(estimator, detector=load_detector(detector, *where))
    return estimator


def require_refiner(second: Estimator, first: Estimator) -> TwoStageEstimator:
    if not isinstance(second, TwoStageEstimator):
        raise InputError("a refiner is a single-person network, such as a TwoStage model")
    second.skeleton.require_shared(first.skeleton)
    return second
