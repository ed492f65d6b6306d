"""Opening a person detector of any kind, and `detect`: its boxes for a dataset's images."""

from pathlib import Path

import numpy as np
import torch

from posearena.errors import InputError, require_positive
from posearena.formats import read_annotations
from posearena.formats.coco import write_boxes
from posearena.formats.coco.results import BOXES
from posearena.gaps import fill_gaps, report_losses
from posearena.inference.annotated import images_or_gaps, located
from posearena.inference.detectors import Detector, DetectorSettings
from posearena.inference.detectors.huggingface import PREFIX, HuggingFaceDetector
from posearena.inference.detectors.mmdetection import MMDetector
from posearena.inference.detectors.rcnn import RCNNDetector
from posearena.inference.hardware import device_for
from posearena.outputs import claim
from posearena.progress import with_progress
from posearena.training.opening import open_model

_RCNN, _HUGGING_FACE, _MMDETECTION = "an R-CNN", "a Hugging Face model", "an MMDetection config"
# The settings that only some kinds of detector take.
_OWN_SETTINGS = {
    _RCNN: {"input_size", "proposals"},
    _HUGGING_FACE: {"category"},
    _MMDETECTION: {"category", "weights", "python"},
}


def load_detector(
    settings: DetectorSettings | str | Path,
    precision: str = "auto",
    device: torch.device | str | None = None,
) -> Detector:
    """The detector that the settings, or just a source, name. `precision` is an R-CNN's."""
    settings = _settings(settings)
    kinds, device = list(map(_kind, settings.sources)), torch.device(device or device_for())
    if len(kinds) > 1 and set(kinds) != {_RCNN}:
        raise InputError(
            "an ensemble pools proposals, so all its members are Faster or Mask R-CNNs"
        )
    plain = DetectorSettings(settings.source)
    for name in sorted(set().union(*_OWN_SETTINGS.values()) - _OWN_SETTINGS[kinds[0]]):
        if getattr(settings, name) != getattr(plain, name):
            raise InputError(f"{settings.sources[0]} is {kinds[0]}, which takes no `{name}`")
    if kinds[0] == _HUGGING_FACE:
        return HuggingFaceDetector(settings, device)
    if kinds[0] == _MMDETECTION:
        return MMDetector(settings, device)
    return load_rcnn(settings, precision, device)


def load_rcnn(
    settings: DetectorSettings, precision: str = "auto", device: torch.device | str | None = None
) -> RCNNDetector:
    """One or more Faster or Mask R-CNN checkpoints, as a detector that also gives proposals."""
    from posearena.networks.faster_rcnn import BoxRCNN  # torchvision takes a second.

    testing, members = {"input_size": settings.input_size} if settings.input_size else {}, []
    for source in settings.sources:
        members.append(open_model(source, testing, precision, device).estimator)
        if not isinstance(members[-1].network, BoxRCNN):
            raise InputError(f"{source} is not a Faster or Mask R-CNN, so it cannot detect people")
    return RCNNDetector(settings, members)


def _settings(given: DetectorSettings | str | Path) -> DetectorSettings:
    return given if isinstance(given, DetectorSettings) else DetectorSettings(str(given))


def _kind(source: str) -> str:
    path = Path(source)
    if source.startswith(PREFIX) or (path / "config.json").is_file():
        return _HUGGING_FACE
    if not path.exists():
        raise InputError(
            f"{source}: there is no such file or folder. A detector is an R-CNN's checkpoint or "
            f"run folder, {PREFIX}NAME or a Hugging Face folder, or an MMDetection config"
        )
    if path.suffix == ".json":
        raise InputError(f"{source}: give a file of boxes with --boxes")
    return _MMDETECTION if path.suffix == ".py" else _RCNN


def detect(
    settings: DetectorSettings | str | Path,
    source: str | Path,
    out: str | Path,
    images: str | Path | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
) -> None:
    """Write the people in the images that `source` lists to `out`, as COCO box results.

    Args:
        source: Annotations, or a dataset's folder, which stands for its validation split.
        images: The folder that the annotations' file names are relative to.
        batch_size: The most images in one pass of an R-CNN. By default, what suits the device.
    """
    if batch_size is not None:
        require_positive(batch_size=batch_size)
    settings = _settings(settings)
    source, out = Path(source), Path(out)
    claim([(out, BOXES)], [source])
    table = located(read_annotations(source), images)
    with load_detector(settings, precision) as detector:
        if batch_size is not None:
            detector.batch_by(batch_size)
        pictures = images_or_gaps(table, range(len(table)), detector.batching.read_ahead)
        found = list(with_progress(detector.run(pictures), "Detecting", len(table)))
    boxes, lost = fill_gaps(found, np.zeros((0, 5)))
    write_boxes(out, table, boxes)
    report_losses(lost, out)
