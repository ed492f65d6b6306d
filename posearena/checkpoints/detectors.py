"""Opening a person detector of any kind."""

from dataclasses import replace
from pathlib import Path

import torch

from posearena.checkpoints.opening import Opener
from posearena.errors import InputError
from posearena.inference.detectors import Detector, DetectorSettings
from posearena.inference.detectors.huggingface import PREFIX, HuggingFaceDetector
from posearena.inference.detectors.mmdetection import MMDetector
from posearena.inference.detectors.rcnn import RCNNDetector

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
    return open_detector(settings, Opener(precision, device))


def seeking(settings: DetectorSettings | str | Path, category: str | None) -> DetectorSettings:
    """With this class, if the detector has classes and the settings choose none."""
    if not isinstance(settings, DetectorSettings):
        settings = DetectorSettings(str(settings))
    if category and "category" in _OWN_SETTINGS[_kind(settings.sources[0])]:
        return replace(settings, category=settings.category or category)
    return settings


def open_detector(settings: DetectorSettings | str | Path, opener: Opener) -> Detector:
    if not isinstance(settings, DetectorSettings):
        settings = DetectorSettings(str(settings))
    kinds = [_RCNN if each in opener.planned else _kind(each) for each in settings.sources]
    if len(kinds) > 1 and set(kinds) != {_RCNN}:
        raise InputError(
            "an ensemble pools proposals, so all its members are Faster or Mask R-CNNs"
        )
    plain = DetectorSettings(settings.source)
    for name in sorted(set().union(*_OWN_SETTINGS.values()) - _OWN_SETTINGS[kinds[0]]):
        if getattr(settings, name) != getattr(plain, name):
            raise InputError(f"{settings.sources[0]} is {kinds[0]}, which takes no `{name}`")
    if kinds[0] == _HUGGING_FACE:
        return HuggingFaceDetector(settings, opener.torch_device)
    if kinds[0] == _MMDETECTION:
        return MMDetector(settings, opener.torch_device)
    return _rcnn(settings, opener)


def _rcnn(settings: DetectorSettings, opener: Opener) -> RCNNDetector:
    from posearena.networks.faster_rcnn import BoxRCNN  # torchvision takes a second.

    testing, members = {"input_size": settings.input_size} if settings.input_size else {}, []
    for source in settings.sources:
        members.append(opener.model(source, testing).estimator.core)
        if not isinstance(members[-1].network, BoxRCNN):
            raise InputError(
                f"{source} is not a Faster or Mask R-CNN's checkpoint, so it cannot detect people"
            )
    return RCNNDetector(settings, members)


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
