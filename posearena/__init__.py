"""Train, compare and track multi-person pose estimators on equal terms."""

from importlib import import_module
from typing import Any

from posearena.importing import uncollected

__version__ = "0.9.0"

# Imported on first use, so that scoring a file never waits for torch.
_HOMES = {
    "InputError": "errors",
    "Poses": "structures",
    "Skeleton": "structures",
    "check": "datasets.check",
    "compare": "commands.compare",
    "convert": "datasets.convert",
    "demo": "commands.compare",
    "detect": "commands.detect",
    "download": "datasets.download",
    "evaluate": "metrics",
    "export": "checkpoints.exporting",
    "fit": "commands.fit",
    "generate": "datasets.generate",
    "load_detector": "checkpoints.detectors",
    "load_estimator": "checkpoints.loading",
    "predict": "commands.predict",
    "suggest": "commands.suggest",
    "to_table": "formats.table",
    "track": "commands.track",
    "track_frames": "commands.track",
    "track_poses": "tracking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'posearena' has no attribute {name!r}")
    with uncollected():
        return getattr(import_module(f"posearena.{_HOMES[name]}"), name)
