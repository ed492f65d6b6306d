"""Models that others have trained, by name: good poses before training anything."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from posearena.inference.estimator import Estimator

DEFAULT_DETECTOR = "hf:facebook/detr-resnet-50"
"""For ViTPose, when it is given neither a detector nor boxes."""

# By name, since torch and torchvision take seconds to import.
_LOADERS = {
    "keypoint-rcnn": "posearena.inference.pretrained.keypoint_rcnn:load_keypoint_rcnn",
    "vitpose": "posearena.inference.pretrained.vitpose:load_vitpose",
}


def is_pretrained(model: str | Path) -> bool:
    """Whether this is `NAME` or `NAME:WEIGHTS`. A checkpoint or run of that name comes first."""
    own = Path(model).is_file() or Path(model, "model.ckpt").is_file()
    return str(model).partition(":")[0] in _LOADERS and not own


def load_pretrained(model: str | Path, precision: str, device: Any) -> Estimator:
    """An estimator on COCO's skeleton. Without `:WEIGHTS`, they are downloaded once."""
    name, _, weights = str(model).partition(":")
    estimator: Estimator = resolve_name(_LOADERS[name])(weights, precision, device)
    return estimator
