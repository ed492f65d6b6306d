"""`track --poses` and `track fit`: any detector's poses, from files and to files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import structs

from posearena.errors import InputError, checked_rate, checked_threshold
from posearena.formats import read_annotations, read_results, write_results
from posearena.formats.clips import Timing, sequence_rows
from posearena.formats.origins import Origin
from posearena.formats.pose_files import pose_files, read_pose_file, tracks_file
from posearena.formats.pose_output import ListedOutput, PoseOutput, pose_format
from posearena.formats.results import read_boxes
from posearena.metrics import protocol_named
from posearena.metrics.videos import VideoProtocol
from posearena.outputs import claim, require_folder
from posearena.progress import say, with_progress
from posearena.structures import Annotations, People, Poses, Skeleton
from posearena.structures.heads import with_head
from posearena.tracking.costs import COSTS, Costs, load_costs
from posearena.tracking.fitting import fit_costs
from posearena.tracking.frame import Frame
from posearena.tracking.moments import Moment, by_doubt
from posearena.tracking.tracker import Tracker
from posearena.tracking.weak_joints import best_threshold

Location = Path | str
FramesOf = Callable[[range], Iterable[Frame]]  # The detections in one sequence's rows of a table.


def track_poses(
    poses: Location,
    out: Location,
    boxes: Location | None = None,
    tracker: Tracker | None = None,
    min_score: float | None = None,
    format: str | None = None,
    fps: float | None = None,
) -> list[Moment]:
    """Track each PoseTrack file of `poses` into a file of the same name in the folder `out`.

    `boxes` is a folder of COCO box results, named as the poses are. With `min_score`, poses that
    score less are left out. If `format` or the ending of `out` names a format, as in `predict`,
    then `out` holds the tracks of one file in that. Returns the moments to check.
    """
    tracker, files, out = tracker or Tracker(), pose_files(Path(poses)), Path(out)
    sources = [None if boxes is None else _box_file(Path(boxes), file.stem) for file in files]
    checked_threshold(min_score)
    doubts = list[Moment]()
    tracked = partial(_tracked, tracker, min_score, checked_rate(fps), doubts)
    if chosen := pose_format(out, format):
        if files[1:]:
            raise InputError(f"{out} holds one video's tracks, so give --poses one file of {poses}")
        table, found = read_pose_file(files[0])
        origin = Origin(table.skeleton, files[0], is_video=False, tracked=True)
        output = ListedOutput(PoseOutput(out, chosen, origin), table, fps)
        claim(output.files, files)
        output.write(tracked(files[0], table, found, sources[0]))
        return by_doubt(doubts, chosen.counts_from)
    targets = [tracks_file(out, file) for file in files]
    require_folder(out, "the tracks of --poses")
    claim(targets, files)
    for file, box_file, (target, _) in with_progress(
        zip(files, sources, targets, strict=True), "Tracking", len(files)
    ):
        table, found = read_pose_file(file)
        write_results(target, table, tracked(file, table, found, box_file))
    return by_doubt(doubts)


def _tracked(
    tracker: Tracker,
    min_score: float | None,
    fps: float | None,
    doubts: list[Moment],
    file: Path,
    table: Annotations,
    found: Sequence[Poses],
    box_file: Path | None,
) -> list[Poses]:
    if any(map(len, found)) and not any((one.joint_scores > 0).any() for one in found):
        raise InputError(f"{file}: no joint has a score above 0, so none counts as detected")
    found = found if min_score is None else [one.above(min_score) for one in found]
    given = [None] * len(table) if box_file is None else read_boxes(box_file, table)

    def frames_of(rows: range) -> Iterator[Frame]:
        return (Frame(found[row], boxes=given[row]) for row in rows)

    return list(track_sequences(tracker, table, frames_of, table.skeleton, fps, doubts))


def track_sequences(
    tracker: Tracker,
    table: Annotations,
    frames_of: FramesOf,
    skeleton: Skeleton,
    fps: float | None = None,
    doubts: list[Moment] | None = None,
) -> Iterator[Poses]:
    """Tracked poses for each row of a table, on its skeleton, from detections on `skeleton`.

    The moments to check are added to `doubts`.
    """
    for name, rows in sequence_rows(table).items():
        timing = Timing.of(table, rows, fps)
        tracks = tracker(frames_of(rows), skeleton, timing.rows_per_second)
        yield from (_as_labelled(poses, skeleton, table) for poses in tracks)
        if doubts is not None:
            doubts += [Moment.of(each, name, *timing.at(each.frame)) for each in tracks.doubts]


def _as_labelled(poses: Poses, skeleton: Skeleton, table: Annotations) -> Poses:
    poses = with_head(poses, skeleton, table.skeleton)
    return poses[poses.present.any(axis=1)]


def _box_file(boxes: Path, sequence: str) -> Path:
    file = boxes / f"{sequence}.json" if boxes.is_dir() else boxes
    if not file.is_file():
        raise InputError(f"{file}: there is no such file, and {sequence} needs its boxes")
    return file


def table_boxes(boxes: Location, table: Annotations) -> list[np.ndarray]:
    """Each row's (N, 5) boxes, from one file of COCO results or a folder with one a sequence."""
    if not Path(boxes).is_dir():
        return read_boxes(Path(boxes), table)
    return [
        found
        for name, rows in sequence_rows(table).items()
        for found in read_boxes(_box_file(Path(boxes), name), table.subset(np.array(rows)))
    ]


def read_sequences(path: Location, category: str | None = None, split: str = "val") -> Annotations:
    """Annotations whose images are the frames of videos."""
    table = read_annotations(path, category, split)
    if table.images.sequences is None:
        raise InputError(f"{path}: holds single pictures, and tracking needs the frames of videos")
    return table


def fit_tracker(
    truth: Location,
    poses: Location,
    out: Location,
    start: Costs | Location | None = None,
    fps: float | None = None,
) -> Costs:
    """Fit costs to a detector's `poses` on the labelled sequences `truth`, and save them."""
    table = read_sequences(truth, split="train")
    found = read_results(poses, table)
    return fit_table(
        table, lambda rows: (Frame(found[row]) for row in rows), table.skeleton, out, start, fps
    )


def fit_table(
    table: Annotations,
    frames_of: FramesOf,
    skeleton: Skeleton,
    out: Location,
    start: Costs | Location | None,
    fps: float | None = None,
) -> Costs:
    """Fit costs to the detections that `frames_of` gives for each sequence's rows, and save them.

    `start` has the costs to refit, or is their file.
    """
    claim([(Path(out), COSTS)], [] if isinstance(start, Costs) else [start])
    if table.people.track_ids is None:
        raise InputError("the truth has no track ids, which fitting needs")
    start = start if isinstance(start, Costs) else load_costs(start)
    spans = with_progress(sequence_rows(table).values(), "Fitting", len(sequence_rows(table)))
    labels = table.converted(skeleton)
    rates = [Timing.of(table, rows, fps).rows_per_second for rows in sequence_rows(table).values()]
    sequences = ((frames_of(rows), _people(labels, rows)) for rows in spans)
    costs = fit_costs(sequences, start, float(np.median(rates)))
    costs = _with_threshold(costs, table, frames_of, skeleton, fps)
    costs.save(Path(out))
    fitted = [model for model, curves in costs.models.items() if curves != start.models[model]]
    say(f"Fitted the costs of {', '.join(fitted) or 'nothing new'}; saved to {out}")
    if costs.joint_threshold:
        say(f"With them, joints that score under {costs.joint_threshold:g} are withheld")
    return costs


def _with_threshold(
    costs: Costs, table: Annotations, frames_of: FramesOf, skeleton: Skeleton, fps: float | None
) -> Costs:
    """With the joint threshold that gives these sequences their best MOTA."""
    if not isinstance(protocol_named(table.protocol), VideoProtocol):
        return costs  # Only a protocol that tracks each joint charges for the weak ones.
    tracker = Tracker(costs=structs.replace(costs, joint_threshold=0))
    spans = sequence_rows(table).values()
    videos = [
        list(tracker(frames_of(rows), skeleton, Timing.of(table, rows, fps).rows_per_second))
        for rows in with_progress(spans, "Choosing the joint threshold", len(spans))
    ]
    best = best_threshold(table, videos, lambda poses: _as_labelled(poses, skeleton, table))
    return structs.replace(costs, joint_threshold=best)


def _people(table: Annotations, rows: Sequence[int]) -> Iterator[People | None]:
    labelled = table.images.labelled
    return (table.people_in(row) if labelled is None or labelled[row] else None for row in rows)
