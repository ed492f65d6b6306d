"""`track`: a model's poses in a video, with identities."""

from pathlib import Path
from typing import Any

from posearena.checkpoints.loading import OPTIONS, load_estimator
from posearena.inference import tracked
from posearena.memory import keep_freed_memory


def track(model: str | Path, source: str | Path, out: str | Path, **options: Any) -> None:
    """Write a checkpoint's poses with identities.

    `options` are those of `load_estimator` and of `inference.tracked.track`.
    """
    keep_freed_memory()
    loading = {key: options.pop(key) for key in options.keys() & OPTIONS}
    # The tracker can use given boxes while the model uses a detector's.
    alone = bool(options.get("boxes")) and not loading.get("detector")
    tracked.track(
        load_estimator(model, boxes_given=alone, **loading), source, out, model=model, **options
    )
