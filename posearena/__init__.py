"""Train, compare and track multi-person pose estimators on equal terms."""

from posearena.importing import on_first_use

__version__ = "0.10.0"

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
__getattr__ = on_first_use(__name__, _HOMES)
