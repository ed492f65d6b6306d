"""`load_estimator`: a model of any kind, with its detector and its refiner."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from posearena.checkpoints.opening import Opener
from posearena.errors import InputError, naming, require_positive
from posearena.inference import Estimator, Testing
from posearena.inference.detectors import DetectorSettings
from posearena.inference.pretrained import DEFAULT_DETECTOR, is_pretrained
from posearena.inference.wrappers import Detected, Refined

if TYPE_CHECKING:
    import torch

OPTIONS = {"precision", "batch_size", "detector", "refiner", "min_score", "engine"}
OPTIONS |= {each.name for each in fields(Testing)}


def load_estimator(
    checkpoint: Path | str,
    input_size: int | None = None,
    precision: str = "auto",
    device: "torch.device | str | None" = None,
    *,
    detector: DetectorSettings | Path | str | None = None,
    refiner: Path | str | None = None,
    boxes_given: bool = False,
    min_score: float | None = None,
    batch_size: int | None = None,
    engine: str | None = None,
    video: bool = False,
    **testing: Any,
) -> Estimator:
    """A trained model, ready to predict. By default it runs as its recipe said.

    Args:
        checkpoint: A `model.ckpt`, its folder, an exported `.onnx` file, or a pretrained model such
            as `keypoint-rcnn`.
        detector: Gives a top-down model its boxes, and filters a bottom-up model's people.
        refiner: A single-person model that takes a second look at each pose.
        boxes_given: Boxes will come with the images, so ViTPose needs no detector of its own.
        min_score: Its `operating_threshold`, in place of the one that `fit` chose.
        batch_size: The most images in one pass of a network. By default, what suits the device.
        engine: What runs an exported model: `onnxruntime` or `openvino`. By default the second, if
            it is installed and the CPU has AVX-512.
        video: Its pictures are frames, which by default get no flip test.
        testing: Settings of `Testing`, such as `mirror=False` or `scales=[0.7, 1, 1.3]`.
    """
    if detector is not None and boxes_given:
        raise InputError("give either --boxes or --detector")
    if batch_size is not None:
        require_positive(batch_size=batch_size)
    testing |= {} if input_size is None else {"input_size": input_size}
    opener = Opener(precision, device, engine=engine, mirrors=not video)
    estimator = opener.model(checkpoint, testing).estimator
    estimator.operate_at(min_score)
    if is_pretrained(checkpoint) and estimator.needs_boxes and not boxes_given:
        detector = detector or DEFAULT_DETECTOR
    estimator.batch_size = batch_size or 0
    return wrapped(estimator, detector, refiner, opener)


def wrapped(
    estimator: Estimator,
    detector: DetectorSettings | Path | str | None,
    refiner: Path | str | None,
    opener: Opener,
) -> Estimator:
    """The estimator with these, in its precision and at its batch size."""
    if not estimator.finds_joints and (detector or refiner):
        raise InputError("this model finds boxes alone, so it takes no detector or refiner")
    opener = replace(opener, precision=estimator.precision)
    if detector is not None:
        from posearena.checkpoints.detectors import open_detector  # Each kind needs torch.

        estimator = Detected(estimator, open_detector(detector, opener))
        if estimator.batch_size:
            estimator.detector.batch_by(estimator.batch_size)
    if refiner is not None:
        second = opener.model(refiner, {}).estimator
        second.batch_size = estimator.batch_size
        with naming(Path(refiner)):
            estimator = Refined(estimator, second)
    return estimator
