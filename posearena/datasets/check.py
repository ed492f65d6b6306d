"""What a dataset holds, and what is wrong with it, before hours are spent training on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from os import cpu_count
from pathlib import Path

import numpy as np

from posearena.drawing.sheets import sample_sheet
from posearena.errors import InputError
from posearena.formats import is_dataset, read_annotations, read_split
from posearena.formats.drawings import DRAWING, write_drawing
from posearena.formats.listed import listed_file, read_listed_image
from posearena.metrics import protocol_named
from posearena.outputs import claim
from posearena.progress import with_progress
from posearena.structures import Annotations
from posearena.structures.sides import mirror_notes
from posearena.wording import counted

SAMPLES_PER_SPLIT = 8
_MOST_THREADS = 8


@dataclass(frozen=True)
class Summary:
    """One split, or one annotation file.

    Attributes:
        images: Pictures, frames or, in MPII's validation, groups.
        noun: What a body is called, such as `bee`.
        people: Single people with a labelled joint.
        unlabelled: Single people with none. Only an R-CNN learns from them.
        people_per_image: The number of images with 0, 1, 2, ... `people`.
        joints: How often each joint is labelled.
        notes: What was derived or assumed, and what is odd but harmless.
        problems: What would stop or spoil training.
    """

    format: str
    root: str
    images: int
    noun: str
    people: int
    unlabelled: int
    crowds: int
    people_per_image: list[int]
    joints: dict[str, int]
    notes: list[str]
    problems: list[str]


@dataclass(frozen=True)
class Findings:
    """A `Summary` of each split, the problems of the whole, and the sheet if one was drawn."""

    splits: dict[str, Summary]
    problems: list[str]
    sheet: str | None

    @property
    def num_problems(self) -> int:
        return len(self.problems) + sum(len(split.problems) for split in self.splits.values())


def check(
    path: Path | str, sheet: Path | str | None = None, category: str | None = None
) -> Findings:
    """Inspect a dataset's folder, or one annotation file, and decode each of its pictures.

    Nothing is written except `sheet`: a picture of samples with their labels drawn on.
    """
    splits, problems = _read(Path(path), category)
    pictures = (listed_file(truth, row) for truth in splits.values() for row in range(len(truth)))
    claim([(Path(sheet), DRAWING)] if sheet else [], pictures)
    summaries, samples = {}, []
    for name, truth in splits.items():
        faults = _picture_faults(name, truth)
        summaries[name] = _summarise(truth, list(dict.fromkeys(filter(None, faults))))
        samples += [(truth, row) for row in _sample_rows(truth, faults)]
    if len(splits) == 2:
        problems += _conflicts(splits["train"], splits["val"])
    if not (sheet and samples):
        return Findings(summaries, problems, None)
    write_drawing(Path(sheet), sample_sheet(samples))
    return Findings(summaries, problems, str(sheet))


def _read(path: Path, category: str | None) -> tuple[dict[str, Annotations], list[str]]:
    """The splits that can be read, and why the other cannot."""
    if not is_dataset(path):
        return {path.name: read_annotations(path, category)}, []
    splits, failures = {}, []
    for split in "train", "val":
        try:
            splits[split] = read_split(path, split, category)
        except InputError as error:
            failures.append(str(error))
    if not splits:
        raise InputError(failures[0])
    return splits, failures


def _picture_faults(name: str, truth: Annotations) -> list[str]:
    """For each image, why training could not load it, or an empty string."""
    with ThreadPool(min(cpu_count() or 1, _MOST_THREADS)) as pool:
        faults = pool.imap(partial(_picture_fault, truth), range(len(truth)))
        return list(with_progress(faults, f"Checking the pictures of {name}", len(truth)))


def _picture_fault(truth: Annotations, row: int) -> str:
    try:
        read_listed_image(truth, row)
    except InputError as error:
        return str(error)
    return ""


def _sample_rows(truth: Annotations, faults: list[str]) -> list[int]:
    """Readable images with people in them, spread over the split."""
    rows = [row for row in np.unique(truth.people.image[truth.people.posed]) if not faults[row]]
    return rows[:: max(1, len(rows) // SAMPLES_PER_SPLIT)][:SAMPLES_PER_SPLIT]


def _summarise(truth: Annotations, picture_faults: list[str]) -> Summary:
    people, posed = truth.people, truth.people.posed
    counts = np.count_nonzero(people.visibility[posed], axis=0).tolist()
    joints = dict(zip(truth.skeleton.joints, counts, strict=True))
    per_image = np.bincount(people.image[posed], minlength=len(truth))
    if truth.images.labelled is not None:
        per_image = per_image[truth.images.labelled]
    return Summary(
        format=truth.format,
        root=str(truth.root),
        images=len(truth),
        noun=truth.noun,
        people=int(posed.sum()),
        unlabelled=int((~posed & ~people.crowd).sum()),
        crowds=int(people.crowd.sum()),
        people_per_image=np.bincount(per_image).tolist(),
        joints=joints,
        notes=[*truth.notes, *_oddities(truth, joints)],
        problems=[*_label_problems(truth), *picture_faults],
    )


def _oddities(truth: Annotations, joints: dict[str, int]) -> Iterator[str]:
    people, skeleton = truth.people, truth.skeleton
    if people.posed.any() and (unused := [joint for joint, count in joints.items() if not count]):
        yield f"Never labelled: {', '.join(unused)}."
    if skeleton.guessed_sigmas and protocol_named(truth.protocol).uses_areas:
        yield f"The OKS sigma is a guess for: {', '.join(skeleton.guessed_sigmas)}."
    yield from mirror_notes(truth)
    if truth.images.labelled is not None and (count := (~truth.images.labelled).sum()):
        yield counted(count, "frame", "is|are listed but not labelled.")
    sizes = np.where(truth.images.sizes > 0, truth.images.sizes, np.inf)[people.image, None]
    outside = ((people.joints < -1) | (people.joints > sizes)).any(axis=2) & (people.visibility > 0)
    if outside.any():
        first = truth.images.names[people.image[outside.any(axis=1).argmax()]]
        strays = counted(outside.sum(), "labelled joint", "lies|lie outside its|their picture")
        yield f"{strays}, first in {first}."


def _label_problems(truth: Annotations) -> Iterator[str]:
    people = truth.people
    if not people.posed.any():
        yield (
            "Nobody has a labelled joint. Labelling tools export skeletons, but not loose points, "
            "as keypoints; a test split has no labels."
        )


def _conflicts(train: Annotations, val: Annotations) -> Iterator[str]:
    if differing := set(train.skeleton.joints) ^ set(val.skeleton.joints):
        yield f"Only one of the splits has the joints {', '.join(sorted(differing))}."
    paths = [{truth.root / name for name in truth.images.names.tolist()} for truth in (train, val)]
    if shared := paths[0] & paths[1]:
        yield counted(len(shared), "picture", "is|are in both splits") + f", such as {min(shared)}."
