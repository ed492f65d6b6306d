"""OpenPose's files as poses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from posearena.errors import naming
from posearena.formats.coco_fields import track_ids_in
from posearena.formats.openpose.layout import (
    BODIES,
    BODY,
    BODY_25,
    BODY_25B,
    ENDING,
    PARTS,
    Frame,
    Mark,
)
from posearena.formats.probe import Probe
from posearena.formats.records import listed_images
from posearena.formats.results.humans import spelled_as
from posearena.formats.results.pairing import paired
from posearena.formats.results.per_picture import (
    Gathered,
    as_floats,
    detected,
    read_each,
    result_files,
)
from posearena.progress import say
from posearena.structures import Annotations, Poses, Skeleton


def read_results(path: Path, truth: Annotations) -> Sequence[Poses]:
    """A person has no score, so the mean confidence of the body's joints ranks them."""
    frames = _frames(path)
    marks = [
        frame.posearena or Mark(name.removesuffix(ENDING).removesuffix(".json"))
        for name, frame in frames.items()
    ]
    names = [name * (name != path.name) for name in frames]
    people = Gathered([frame.people for frame in frames.values()], names.__getitem__)
    with naming(path):
        joints, parts = _layout(people, marks[0], truth.skeleton)
        triples = people.triples(parts, optional=True)
        records = detected(
            people.image,
            triples,
            scores=np.nan_to_num(triples[:, : next(iter(parts.values())), 2]).mean(axis=1),
            track_ids=as_floats(track_ids_in(people.column("person_id")), len(triples)),
        )
        if joints[: len(BODY_25)] == BODY_25 and _is_body_25b(records.joints):
            say("Reading the 25 joints in the order of BODY_25B, since they do not fit BODY_25's")
            joints = BODY_25B + joints[len(BODY_25) :]
        numbers = np.array([-1 if mark.frame is None else mark.frame for mark in marks])
        images = listed_images([mark.file for mark in marks], frames=numbers)
        skeleton = spelled_as(truth.skeleton, joints) if joints else None
        return paired(records, images, skeleton, truth)


def _layout(
    people: Gathered, mark: Mark, labels: Skeleton
) -> tuple[tuple[str, ...], dict[str, int]]:
    """The joints' names, if they are known, and how many each list holds, the body's first."""
    old = bool(people.joint_count(BODY.removesuffix("_2d")))
    body, *others = (field.removesuffix("_2d" * old) for field in (BODY, *PARTS))
    count = len(mark.joints or ()) or people.joint_count(body) or len(labels)
    joints, parts = mark.joints or BODIES.get(count, ()), {body: count}
    for field, part in zip(others, PARTS.values(), strict=True):
        # Some tools leave out a face's pupils.
        if joints and set(part) & set(labels.joints) and (has := part[: people.joint_count(field)]):
            joints, parts[field] = (*joints, *has), len(has)
    return joints, parts


def _is_body_25b(joints: np.ndarray) -> bool:
    """Whether (N, K, 2) joints have eyes where BODY_25 has a neck, and ankles for its eyes."""
    early, late = (np.linalg.norm(joints[:, n] - joints[:, 0], axis=1) for n in (1, 15))
    return bool((late > 5 * early).sum() > (late <= 5 * early).sum())


def _frames(path: Path) -> dict[str, Frame]:
    """By the name of each one's file, or of its picture in AlphaPose's one file of them all."""
    if path.is_file() and "people" not in (probe := Probe(path)).keys:
        return probe.json(dict[str, Frame])
    files = result_files(path, ENDING) or result_files(path)
    return dict(zip((file.name for file in files), read_each(files, Frame), strict=True))
