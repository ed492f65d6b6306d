"""`track MODEL VIDEO`: an estimator's detections streamed through a tracker, into files."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np

from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.files import json_list
from posearena.formats import result_files, video, write_results
from posearena.formats.clips import sequence_rows
from posearena.formats.drawings import DRAWN_VIDEO, drawn_video
from posearena.formats.results import TRACKS, track_records
from posearena.formats.sources import is_frames
from posearena.gaps import report_losses, with_labels
from posearena.inference.annotated import images_or_gaps, listed_images, located
from posearena.inference.estimator import Estimator
from posearena.inference.inputs import Request
from posearena.outputs import claim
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

Image = np.ndarray | InputError  # (H, W, 3) pixels, or a gap.
_GAP = InputError("the frame is lost")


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

    If some frames cannot be read, the rest are written and then an `InputError` names them.

    Args:
        source: A video, a folder of frames, or annotations that list the frames of videos.
        draw: A video to draw the tracks into.
        images: The folder that the annotations' file names are relative to.
        boxes: COCO box results for the annotations' frames, for the box filter and Refine.
    """
    source, tracker = Path(source), tracker or Tracker()
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    out, lost = Path(out), list[str]()
    drawn = [] if draw is None else [(Path(draw), DRAWN_VIDEO)]
    if not is_frames(source):
        table = located(read_sequences(source), images)
        claim([*result_files(out, table, tracked=True), *drawn], table.inputs)
        given = None if boxes is None else table_boxes(boxes, table)
        tracked = track_table(estimator, table, tracker, given, lost)
        if draw is not None:
            pictures = images_or_gaps(table, range(len(table)))
            tracked = _drawn(tracked, pictures, table.skeleton, Path(draw), video.ASSUMED_FPS)
        write_results(out, table, list(with_progress(tracked, "Tracking", len(table))))
    elif images or boxes:
        raise InputError("--images and --boxes go with an annotation file, which has image ids")
    else:
        claim([(out, TRACKS), *drawn], [source])
        _track_video(estimator, source, out, draw, tracker, lost)
    report_losses(lost, out)


def track_table(
    estimator: Estimator,
    table: Annotations,
    tracker: Tracker,
    boxes: Sequence[np.ndarray] | None = None,
    lost: list[str] | None = None,
) -> Iterator[Poses]:
    """Tracked poses for each row of a video dataset, on its skeleton: ready to be scored.

    A frame that cannot be read is an error, unless there is a list `lost` to name it in.
    """
    estimator.skeleton.require_shared(table.skeleton)

    def pictures(rows: range) -> Iterator[Image]:
        for image in images_or_gaps(table, rows, estimator.batching.read_ahead):
            if isinstance(image, InputError):
                if lost is None:
                    raise image
                lost.append(str(image))
            yield image

    for rows in sequence_rows(table).values():
        given = None if boxes is None else boxes[rows.start : rows.stop]
        for poses in tracker(detected(estimator, pictures(rows), given), estimator.skeleton):
            poses = poses.converted(estimator.skeleton, table.skeleton)
            yield poses[poses.present.max(axis=1)]


def detected(
    estimator: Estimator, images: Iterable[Image], boxes: Sequence[np.ndarray] | None = None
) -> Iterator[Frame]:
    """What the estimator takes for real in each image. In a gap, nobody is seen."""
    if not estimator.finds_joints:
        raise InputError("this model finds boxes alone; give it as another model's --detector")
    # Given boxes are the tracker's. They go to the model too only if it cannot do without.
    lacking = boxes is not None and estimator.needs_boxes

    def request(image: Image, own: np.ndarray | None) -> Request | InputError:
        return image if isinstance(image, InputError) else Request(image, own if lacking else None)

    pairs = zip(images, repeat(None) if boxes is None else boxes, strict=False)
    for (image, own), found in with_labels(estimator.run, ((p, request(*p)) for p in pairs)):
        if isinstance(image, InputError) or isinstance(found, InputError):
            yield Frame(Poses.empty(len(estimator.skeleton)))
        else:
            frame = Frame(found.poses, found.candidates, image, found.boxes if own is None else own)
            yield frame.above(estimator.operating_threshold)


def fit_to_model(
    truth: Location,
    estimator: Estimator,
    out: Location,
    start: Costs | Location | None = None,
    images: Location | None = None,
) -> Costs:
    """Fit costs to an estimator's detections, its votes or links and the flow, and save them."""
    table = located(read_sequences(truth), images).converted(estimator.skeleton)
    return fit_table(
        table, lambda rows: detected(estimator, listed_images(table, rows)), out, start
    )


def _track_video(
    estimator: Estimator,
    source: Path,
    out: Path,
    draw: Location | None,
    tracker: Tracker,
    lost: list[str],
) -> None:
    times: deque[float | None] = deque()

    def pictures() -> Iterator[Image]:
        frames = prefetched(_every_frame(source, lost), estimator.batching.read_ahead)
        for frame in with_progress(frames, "Tracking", video.count_frames(source)):
            times.append(frame.seconds if frame else None)
            yield frame.image if frame else _GAP

    tracked = tracker(detected(estimator, pictures()), estimator.skeleton)
    if draw is not None:
        # Decoding again is cheaper than holding every picture until its tracks are final.
        again = (frame.image if frame else _GAP for frame in _every_frame(source, []))
        tracked = _drawn(tracked, again, estimator.skeleton, Path(draw), video.frame_rate(source))
    with json_list(out) as append:
        for index, poses in enumerate(tracked):
            if (seconds := times.popleft()) is not None:
                for record in track_records(poses, index, seconds):
                    append(record)


def _every_frame(source: Path, lost: list[str]) -> Iterator[video.Frame | None]:
    """With None for each lost one, so that the tracker knows how much time has passed."""
    due = 0
    for frame in video.read_frames(source, lost):
        yield from repeat(None, frame.index - due)
        yield frame
        due = frame.index + 1


def _drawn(
    tracked: Iterable[Poses], images: Iterable[Image], skeleton: Skeleton, path: Path, fps: float
) -> Iterator[Poses]:
    """Pass the poses on, and draw them into a video on the way."""
    with drawn_video(path, fps) as writer:
        for poses, image in zip(tracked, images, strict=False):
            if not isinstance(image, InputError):
                writer.write(draw_poses(image, poses, skeleton, min_score=0, min_joint_score=0))
            yield poses
