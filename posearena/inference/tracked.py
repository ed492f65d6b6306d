"""`track MODEL VIDEO`: an estimator's detections streamed through a tracker, into files."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np

from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.formats.clips import sequence_rows
from posearena.formats.drawings import DRAWN_VIDEO, drawn_video
from posearena.formats.origins import ASSUMED_FPS, Place
from posearena.formats.pose_output import ListedOutput, PoseOutput, pose_format
from posearena.formats.sources import Source, is_frames
from posearena.gaps import report_losses, with_labels
from posearena.inference.annotated import images_or_gaps, listed_images, located
from posearena.inference.estimator import Estimator
from posearena.inference.inputs import Request
from posearena.inference.pictures import origin_of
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
    *,
    format: str | None = None,
    fps: float | None = None,
    category: str | None = None,
    model: Location = "posearena",
) -> None:
    """Write the poses in `source` with identities.

    If some frames cannot be read, the rest are written and then an `InputError` names them.

    Args:
        source: A video, a folder of frames, or annotations that list the frames of videos.
        draw: A video to draw the tracks into.
        images: The folder that the annotations' file names are relative to.
        boxes: COCO box results for the annotations' frames, for the box filter and Refine.
        format: As in `predict`, and so are `fps` and `category`.
        model: Where the estimator is from, for the formats that credit it.
    """
    source, tracker = Path(source), tracker or Tracker()
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    out, lost = Path(out), list[str]()
    drawn = [] if draw is None else [(Path(draw), DRAWN_VIDEO)]
    chosen, origin = (
        pose_format(out, format),
        replace(origin_of(estimator, source, model), tracked=True),
    )
    if not is_frames(source):
        table = located(read_sequences(source, category), images)
        output = PoseOutput(out, chosen, replace(origin, skeleton=table.skeleton))
        listed = ListedOutput(output, table, fps)
        claim([*listed.files, *drawn], table.inputs)
        given = None if boxes is None else table_boxes(boxes, table)
        tracked = track_table(estimator, table, tracker, given, lost)
        if draw is not None:
            pictures = images_or_gaps(table, range(len(table)))
            tracked = _drawn(tracked, pictures, table.skeleton, Path(draw), fps or ASSUMED_FPS)
        listed.write(list(with_progress(tracked, "Tracking", len(table))))
    elif images or boxes or category:
        raise InputError("--images, --boxes and --category go with an annotation file")
    else:
        frames = Source(source, fps)
        output = PoseOutput(out, chosen, replace(origin, is_video=frames.is_video))
        claim([*output.files, *drawn], [source])
        _track_video(estimator, frames, output, draw, tracker, lost)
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
    source: Source,
    output: PoseOutput,
    draw: Location | None,
    tracker: Tracker,
    lost: list[str],
) -> None:
    places: deque[Place | None] = deque()

    def pictures() -> Iterator[Image]:
        frames = prefetched(_every_frame(source, lost), estimator.batching.read_ahead)
        for place, image in with_progress(frames, "Tracking", source.count):
            places.append(place)
            yield image

    tracked: Iterator[Poses] = tracker(detected(estimator, pictures()), estimator.skeleton)
    if draw is not None:
        # Decoding again is cheaper than holding every picture until its tracks are final.
        again = (image for _, image in _every_frame(source, []))
        tracked = _drawn(tracked, again, estimator.skeleton, Path(draw), source.frame_rate)
    with output.writer() as write:
        for poses in tracked:
            if place := places.popleft():
                write(place, poses)


def _every_frame(source: Source, lost: list[str]) -> Iterator[tuple[Place | None, Image]]:
    """With a gap for each lost one, so that the tracker knows how much time has passed."""
    due = 0
    for place, _, load in source.frames(lost):
        yield from repeat((None, _GAP), place.number - due)
        image = load(np.inf)
        yield place._replace(size=image.size), image.pixels
        due = place.number + 1


def _drawn(
    tracked: Iterable[Poses], images: Iterable[Image], skeleton: Skeleton, path: Path, fps: float
) -> Iterator[Poses]:
    """Pass the poses on, and draw them into a video on the way."""
    with drawn_video(path, fps) as writer:
        for poses, image in zip(tracked, images, strict=False):
            if not isinstance(image, InputError):
                writer.write(draw_poses(image, poses, skeleton, min_score=0, min_joint_score=0))
            yield poses
