"""A CVAT export as the annotation table, whole or by its subsets."""

from dataclasses import replace
from itertools import islice

import numpy as np

from posearena.errors import naming
from posearena.formats.cvat.bodies import read_bodies
from posearena.formats.cvat.meta import Meta, Task, read_meta
from posearena.formats.cvat.pictures import frame_table
from posearena.formats.cvat.shapes import Frame, read_export
from posearena.formats.holdout import as_validation, share_of, split_called
from posearena.formats.probe import Probe
from posearena.formats.records import Records
from posearena.formats.xmlfiles import read_pieces
from posearena.structures import Annotations
from posearena.wording import counted


def read_table(probe: Probe) -> tuple[Annotations, np.ndarray]:
    """All the labels, and (I,) each picture's split."""
    notes: list[str] = []
    with naming(probe.path):
        export = read_export(probe.path)
        records, skeleton, categories, others = read_bodies(export, probe.category, notes)
        posed = {shape.frame for shape in export.skeletons or export.loose}
        rows = _labelled_rows(export.frames, posed, notes)
        frames = [export.frames[row] for row in rows]
        places = np.zeros(len(export.frames), np.int64)
        places[rows] = np.arange(len(rows))
        records = replace(records, image=places[records.image])

        images, root = frame_table(frames, probe.path, None not in export.meta.tasks)
        if _has_tracks(records):
            clips = [f"{frame.task.id} {frame.task.name}".strip() for frame in frames]
            images = replace(images, sequences=np.array(clips))
        else:
            records = replace(records, track_ids=np.full(len(records), np.nan))
        supplement = export.meta.supplement
        table = records.as_labels(skeleton, images, root, categories, notes, supplement.known_area)
    splits = np.array([_split_of(frame.task) for frame in frames], str)
    return supplement.marked(replace(table, other_categories=tuple(others))), splits


def has_splits(probe: Probe) -> bool:
    """Whether it is a project with subsets for training and for holding out."""
    with naming(probe.path):
        first = (element for _, element in islice(read_pieces(probe.path, ["track"]), 2))
        meta = next((read_meta(each) for each in first if each.tag == "meta"), Meta())
    splits = set(map(_split_of, meta.tasks.values()))
    return "train" in splits and len(splits) > 1


def _split_of(task: Task) -> str:
    """A subset of any other name is `train`."""
    return split_called(task.subset) or "train"


def read_split(probe: Probe, split: str) -> Annotations:
    table, splits = read_table(probe)
    held_out = "val" if "val" in splits else "test"
    if held_out not in splits or "train" not in splits:
        return share_of(table, split)
    chosen = splits == (held_out if split == "val" else "train")
    share = replace(table.subset(np.flatnonzero(chosen)), set_aside=table.images[~chosen])
    return as_validation(share) if split == "val" != held_out else share


def _labelled_rows(frames: list[Frame], posed: set[int], notes: list[str]) -> list[int]:
    """The rows to keep, with each video's in order. Few people label every frame of a video."""
    rows = [
        row
        for row, frame in enumerate(frames)
        if row in posed or (frame.name and not frame.task.is_video)
    ]
    if any(frame.task.is_video for frame in frames):
        notes.append("A video's frames that have no pose are taken to be unlabelled.")
    if empty := len(rows) - len(posed):
        notes.append(
            counted(empty, "picture", "has|have no pose, and is|are taken to be background.")
        )
    tasks = {task: n for n, task in enumerate(dict.fromkeys(frame.task for frame in frames))}
    return sorted(rows, key=lambda row: (tasks[frames[row].task], frames[row].number))


def _has_tracks(records: Records) -> bool:
    """CVAT for video writes each shape of a single frame as a track too."""
    ids = records.track_ids
    return bool(np.isfinite(ids).all()) and len(np.unique(ids)) < len(ids)
