"""`track MODEL VIDEO`: an estimator's detections streamed through a tracker, into files."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.files import json_list, refuse_overwriting
from posearena.formats import video, write_results
from posearena.formats.clips import sequence_rows
from posearena.formats.images import list_images
from posearena.inference.annotated import listed_images, located, refuse_replacing_labels
from posearena.inference.estimator import Estimator
from posearena.prefetch import prefetched
from posearena.progress import with_progress
from posearena.structures import Annotations, Poses, Skeleton
from posearena.tracking import Costs, Frame, Tracker
from posearena.tracking.sequences import (
    Location,
    fit_table,
    read_sequences,
    table_boxes,
)


def track(
    estimator: Estimator,
    source: Location,
    out: Location,
    draw: Location | None = None,
    tracker: Tracker | None = None,
    images: Location | None = None,
    boxes: Location | None = None,
) -> None:
    """Write the poses in `source` with identities, as COCO results or in a dataset's own format.

    Args:
        source: A video, a folder of frames, or annotations that list the frames of videos.
        draw: A video to draw the tracks into.
        images: The folder that the annotations' file names are relative to.
        boxes: COCO box results for the annotations' frames, for the box filter and Refine.
    """
    source, tracker = Path(source), tracker or Tracker()
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    refuse_overwriting([out, draw], [source, boxes])
    refuse_replacing_labels(Path(out), source)
    if not _is_annotations(source):
        if images or boxes:
            raise InputError("--images and --boxes go with an annotation file, which has image ids")
        return _track_video(estimator, source, Path(out), draw, tracker)
    refuse_overwriting([out], [source.parent, *source.glob("*")])
    table = located(read_sequences(source), images)
    given = None if boxes is None else table_boxes(boxes, table)
    tracked = track_table(estimator, table, tracker, given)
    if draw is not None:
        pictures = listed_images(table, range(len(table)))
        tracked = _drawn(tracked, pictures, table.skeleton, Path(draw), video.ASSUMED_FPS)
    write_results(out, table, list(with_progress(tracked, "Tracking", len(table))))


def track_table(
    estimator: Estimator,
    table: Annotations,
    tracker: Tracker,
    boxes: Sequence[np.ndarray] | None = None,
) -> Iterator[Poses]:
    """Tracked poses for each row of a video dataset, on its skeleton: ready to be scored."""
    estimator.skeleton.require_shared(table.skeleton)
    for rows in sequence_rows(table).values():
        given = None if boxes is None else boxes[rows.start : rows.stop]
        frames = detected(estimator, listed_images(table, rows), given)
        for poses in tracker(frames, estimator.skeleton):
            poses = poses.converted(estimator.skeleton, table.skeleton)
            yield poses[poses.present.max(axis=1)]


def detected(
    estimator: Estimator, images: Iterable[np.ndarray], boxes: Sequence[np.ndarray] | None = None
) -> Iterator[Frame]:
    """All that the estimator can tell a tracker about each image."""
    if not estimator.finds_joints:
        raise InputError("this model finds boxes alone; give it as another model's --detector")
    waiting: deque[np.ndarray] = deque()  # `tee` would free the images only 57 at a time.

    def held(image: np.ndarray) -> np.ndarray:
        waiting.append(image)
        return image

    given: Iterable[np.ndarray | None] = repeat(None) if boxes is None else boxes
    # Given boxes are the tracker's. They go to the model too only if it cannot do without.
    lacking = estimator.needs_boxes and estimator.detector is None
    stream = estimator.stream(map(held, images), boxes if lacking else None)
    for found, own in zip(stream, given, strict=False):
        seen = found.boxes if own is None else own
        yield Frame(found.poses, found.candidates, waiting.popleft(), seen)


def fit_to_model(
    truth: Location,
    estimator: Estimator,
    out: Location,
    start: Costs | None = None,
    images: Location | None = None,
) -> Costs:
    """Fit costs to an estimator's detections, its votes or links and the flow, and save them."""
    refuse_overwriting([out], [truth, *Path(truth).glob("*")])
    table = located(read_sequences(truth), images).converted(estimator.skeleton)
    costs = fit_table(table, lambda rows: detected(estimator, listed_images(table, rows)), start)
    costs.save(Path(out))
    return costs


def _is_annotations(source: Path) -> bool:
    return not list_images(source) if source.is_dir() else source.suffix in (".json", ".mat")


def _track_video(
    estimator: Estimator, source: Path, out: Path, draw: Location | None, tracker: Tracker
) -> None:
    times: deque[float] = deque()

    def pictures() -> Iterator[np.ndarray]:
        frames = prefetched(video.read_frames(source))
        for frame in with_progress(frames, "Tracking", video.count_frames(source)):
            times.append(frame.seconds)
            yield frame.image

    tracked = tracker(detected(estimator, pictures()), estimator.skeleton)
    if draw is not None:
        # Decoding again is cheaper than holding every picture until its tracks are final.
        again = (frame.image for frame in video.read_frames(source))
        tracked = _drawn(tracked, again, estimator.skeleton, Path(draw), video.frame_rate(source))
    with json_list(out) as append:
        for index, poses in enumerate(tracked):
            for record in _records(poses, index, times.popleft()):
                append(record)


def _drawn(
    tracked: Iterable[Poses],
    images: Iterable[np.ndarray],
    skeleton: Skeleton,
    path: Path,
    fps: float,
) -> Iterator[Poses]:
    """Pass the poses on, and draw them into a video on the way."""
    with video.VideoWriter(path, fps) as writer:
        for poses, image in zip(tracked, images, strict=False):
            writer.write(draw_poses(image, poses, skeleton, min_score=0, min_joint_score=0))
            yield poses


def _records(poses: Poses, index: int, seconds: float) -> Iterator[dict[str, Any]]:
    """COCO results with identities. An absent joint is (0, 0, 0)."""
    assert poses.track_ids is not None
    triples = np.dstack([np.nan_to_num(poses.joints), poses.joint_scores]).round(3)
    filled = poses.present & (poses.joint_scores == 0)
    for person, track_id in enumerate(poses.track_ids.tolist()):
        yield {
            "image_id": index,
            "seconds": seconds,
            "category_id": 1,
            "track_id": track_id,
            "keypoints": triples[person].ravel().tolist(),
            "filled": np.flatnonzero(filled[person]).tolist(),
            "score": float(poses.scores[person]),
        }
