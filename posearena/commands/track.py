"""`track`: a model's poses in a video, with identities."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from posearena.checkpoints.loading import OPTIONS, load_estimator
from posearena.errors import InputError
from posearena.formats.footage import Footage, footage_of, is_footage
from posearena.inference import Estimator, tracked
from posearena.memory import keep_freed_memory
from posearena.tracking import Tracker
from posearena.tracking.moments import Moment

FOR_TRACKER = {"count", "online"}


def track(model: str | Path, source: str | Path, out: str | Path, **options: Any) -> list[Moment]:
    """Write a checkpoint's poses with identities, and return the moments to check.

    `options` are those of `load_estimator` and of `inference.tracked.track`, and the `count` and
    `online` of a `Tracker`.
    """
    loading = {key: options[key] for key in options.keys() & OPTIONS}
    tracker, estimator = _tracker(options), _estimator(model, options, is_footage(source))
    options |= {"tracker": tracker, "model": model, "loading": loading}
    return tracked.track(estimator, source, out, **options)


def track_frames(
    model: str | Path | Estimator, source: str | Path | Iterable[np.ndarray], **options: Any
) -> tracked.TrackedVideo:
    """Yield each frame's poses with identities. With `online=True`, before the next frame is read.

    Args:
        source: One video as in `track`, or any iterable of (H, W, 3) uint8 RGB pictures.
        options: `tracker`, `count`, `online`, `fps` and `boxes`, as in `track`. For a model that
            is not loaded yet, also those of `load_estimator`.
    """
    tracker = _tracker(options)
    estimator = model if isinstance(model, Estimator) else _estimator(model, options)
    fps, boxes = options.pop("fps", None), options.pop("boxes", None)
    if options:
        raise TypeError(f"track_frames() takes no argument {min(options)!r} with this model")
    if isinstance(source, str | Path):
        videos = footage_of(source, fps)
    else:
        videos = [Footage.of_images(source, fps)]
    if len(videos) != 1:
        raise InputError(f"{source}: is not one video, or one folder of frames")
    footage = videos[0].with_boxes(boxes, estimator.needs_boxes)
    return tracked.TrackedVideo(estimator, footage, tracker)


def _tracker(options: dict[str, Any]) -> Tracker:
    """Takes its own out of the options, as `_estimator` does."""
    tracker = options.pop("tracker", None) or Tracker()
    changes = {key: options.pop(key) for key in options.keys() & FOR_TRACKER}
    return replace(tracker, **changes) if changes else tracker


def _estimator(model: str | Path, options: dict[str, Any], video: bool = True) -> Estimator:
    keep_freed_memory()
    loading = {key: options.pop(key) for key in options.keys() & OPTIONS}
    # The tracker can use given boxes while the model uses a detector's.
    alone = bool(options.get("boxes")) and not loading.get("detector")
    estimator = load_estimator(model, boxes_given=alone, video=video, **loading)
    estimator.only_real = True
    return estimator
