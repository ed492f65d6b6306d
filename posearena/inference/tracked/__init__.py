"""`track MODEL VIDEO`: an estimator's detections streamed through a tracker, into files."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from posearena.errors import InputError
from posearena.formats.drawings import DRAWN_VIDEO
from posearena.formats.footage import Footage, footage_of
from posearena.formats.mot import MotChallenge
from posearena.formats.pose_output import ListedOutput, PoseOutput, pose_format
from posearena.formats.video.live import is_live
from posearena.gaps import report_losses
from posearena.inference.annotated import located
from posearena.inference.estimator import Estimator
from posearena.inference.pictures import origin_of
from posearena.inference.tracked.tables import draw_table, fit_to_model, track_table
from posearena.inference.tracked.videos import TrackedVideo, write_tracks
from posearena.inference.wrappers.resumed import resumable
from posearena.outputs import claim, require_folder
from posearena.progress import say, with_progress
from posearena.tracking import Tracker
from posearena.tracking.moments import Moment, by_doubt
from posearena.tracking.sequences import Location, read_sequences, table_boxes

__all__ = ["TrackedVideo", "fit_to_model", "track", "track_table"]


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
    loading: Any = None,
) -> list[Moment]:
    """Write the poses in `source` with identities, and return the moments to check.

    If some frames cannot be read, the rest are written and then an `InputError` names them.

    Args:
        source: A video, a folder of frames, a MOTChallenge sequence or a folder of those, or
            annotations that list the frames of videos. For an online tracker, also a live source.
        draw: A video to draw the tracks into.
        images: The folder that the annotations' file names are relative to.
        boxes: A detector's: COCO results for annotations, and otherwise in MOTChallenge's format.
        format: As in `predict`, and so are `fps` and `category`.
        model: Where the estimator is from, for the formats that credit it.
        loading: The settings that it was loaded with. Given those, an offline run that is
            interrupted goes on from where its network stopped.
    """
    tracker, out, drawn = tracker or Tracker(), Path(out), None if draw is None else Path(draw)
    if is_live(source) and not tracker.online:
        raise InputError("a camera or a stream has no end to wait for, so it needs --online")
    origin = replace(origin_of(estimator, Path(source), model), tracked=True, online=tracker.online)
    output = PoseOutput(out, pose_format(out, format), origin)
    lost, doubts = list[str](), list[Moment]()
    drawings = [(drawn, DRAWN_VIDEO)] if drawn else []
    if videos := footage_of(source, fps):
        if images or category:
            raise InputError("--images and --category go with an annotation file")
        if videos[1:] and (drawn or (boxes and not Path(boxes).is_dir())):
            raise InputError("--draw, and --boxes with a file, are for one sequence at a time")
        videos = [each.with_boxes(boxes, estimator.needs_boxes) for each in videos]
        outputs = _outputs(videos, output)
        inputs = [source, *(v.path for v in videos), *(v.boxes.path for v in videos if v.boxes)]
        claim(files := [*(file for each in outputs for file in each.files), *drawings], inputs)
        if videos[0].is_live:
            _require_new(path for path, _ in files)
        if tracker.online and not outputs[0].format.streams:
            say(f"{out} is written at the end. A .csv, .json or .txt grows with each frame")
        with ExitStack() as journals:
            for footage, output in zip(videos, outputs, strict=True):
                own = estimator
                if loading is not None and not tracker.online:
                    work = model, loading, footage.path, footage.boxes and footage.boxes.path
                    own = journals.enter_context(resumable(estimator, output.path, work, True))
                video = TrackedVideo(own, footage, tracker, shows_progress=True)
                write_tracks(video, output, drawn)
                lost, doubts = lost + video.lost, doubts + video.doubts
    else:
        table = located(read_sequences(source, category), images)
        output = replace(output, origin=replace(origin, skeleton=table.skeleton, online=False))
        listed = ListedOutput(output, table, fps)
        claim([*listed.files, *drawings], table.inputs)
        given = None if boxes is None else table_boxes(boxes, table)
        stream = track_table(estimator, table, tracker, given, lost, fps, doubts)
        tracked = list(with_progress(stream, "Tracking", len(table)))
        listed.write(tracked)
        if drawn:
            draw_table(drawn, table, tracked, fps, output.format.counts_from)
    report_losses(lost, out)
    return by_doubt(doubts, output.format.counts_from)


def _require_new(paths: Iterable[Path]) -> None:
    """A command that is started again must not wipe what a camera saw the last time."""
    for path in paths:
        if path.is_file() and path.stat().st_size:
            raise InputError(
                f"{path} holds earlier tracks, and a live source cannot be played again. Move it, "
                "or choose another name"
            )


def _outputs(videos: list[Footage], output: PoseOutput) -> list[PoseOutput]:
    """Where each video's tracks go. MOTChallenge sequences may share a folder, as results do."""
    out, chosen = output.path, output.chosen or MotChallenge()
    into_folder = videos[1:] or (videos[0].sequence and chosen.name == "mot" and not out.suffix)
    if into_folder:
        require_folder(out, "the tracks of several sequences")
        ending = (*chosen.pose_suffixes, ".json" * chosen.streams)[0]
        outputs = [PoseOutput(out / f"{v.name}{ending}", chosen, output.origin) for v in videos]
    else:
        outputs = [output]
    return [
        replace(each, origin=replace(each.origin, source=video.path, is_video=video.is_video))
        for each, video in zip(outputs, videos, strict=True)
    ]
