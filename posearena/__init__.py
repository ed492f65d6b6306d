"""Train, compare and track multi-person pose estimators on equal terms."""

from importlib import import_module
from typing import Any

from posearena.importing import uncollected

__version__ = "0.5.0"

# Imported on first use, so that scoring a file never waits for torch.
_HOMES = {
    "InputError": "errors",
    "Poses": "structures",
    "Skeleton": "structures",
    "check": "datasets.check",
    "compare": "benchmarks",
    "demo": "benchmarks",
    "detect": "training.detectors",
    "download": "datasets.download",
    "evaluate": "metrics",
    "export": "training.exporting",
    "fit": "training.fitting",
    "generate": "datasets.generate",
    "load_estimator": "training",
    "predict": "prediction",
    "track": "prediction",
    "track_poses": "tracking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'posearena' has no attribute {name!r}")
    with uncollected():
        return getattr(import_module(f"posearena.{_HOMES[name]}"), name)
