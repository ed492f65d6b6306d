"""Models that others have trained, by name: good poses before training anything."""

from pathlib import Path

import torch

from posearena.inference.estimator import Estimator
from posearena.inference.hardware import device_for
from posearena.inference.ready_made_rcnn import load_keypoint_rcnn
from posearena.inference.ready_made_vitpose import load_vitpose

DEFAULT_DETECTOR = "hf:facebook/detr-resnet-50"
"""For ViTPose, when it is given neither a detector nor boxes."""

_LOADERS = {"keypoint-rcnn": load_keypoint_rcnn, "vitpose": load_vitpose}


def is_ready_made(model: str | Path) -> bool:
    """Whether this is `NAME` or `NAME:WEIGHTS`. A checkpoint or run of that name comes first."""
    own = Path(model).is_file() or Path(model, "model.ckpt").is_file()
    return str(model).partition(":")[0] in _LOADERS and not own


def load_ready_made(
    model: str | Path,
    input_size: int | None = None,
    precision: str = "auto",
    device: torch.device | str | None = None,
) -> Estimator:
    """An estimator on COCO's skeleton. Without `:WEIGHTS`, they are downloaded once."""
    name, _, weights = str(model).partition(":")
    return _LOADERS[name](weights, input_size, precision, torch.device(device or device_for()))
