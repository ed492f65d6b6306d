"""MPII's official release, with the kit's groups and a validation split of them."""

import zlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats import annolist
from posearena.formats.annolist import Frame
from posearena.formats.matfiles import MatFile, cell_array, write_mat
from posearena.formats.mpii.groups import (
    PICTURE_FOLDERS,
    VALIDATION_LIST,
    GroupList,
    as_truth,
    beside,
    find_listed,
    summary,
)
from posearena.formats.mpii.single import centres_and_scales
from posearena.formats.records import find_root, first_file
from posearena.structures import Annotations

RELEASE_FILE = "mpii_human_pose_v1_u12_1.mat"
GROUPS_FILE = "groups_v12.mat"
_VALIDATION_GROUPS = 350
_TRAINING_GROUPS_PER_HELD_OUT = 10
_LISTED_BUT_NOT_SHIPPED = {"040348287.jpg", "013401523.jpg", "002878268.jpg"}

Members = list[float]  # Positions in a picture's `annorect`, from 1.


class _Release(msgspec.Struct):
    annolist: list[Frame]
    img_train: list[float | bool]
    single_person: list[Members]


class _Dataset:
    """The release's labelled pictures, and the groups in them that the kit scores."""

    def __init__(self, file: MatFile) -> None:
        self.path = file.path
        self.notes: list[str] = []
        [release] = file.read("RELEASE", tuple[_Release])
        if not len(release.annolist) == len(release.img_train) == len(release.single_person):
            raise InputError(f"{self.path}: annolist, img_train and single_person differ in length")
        self.pictures: list[Frame] = []
        self.groups: list[Frame] = []
        for picture, labelled, singles, groups in zip(
            release.annolist, release.img_train, release.single_person, self._members(release),
            strict=True,
        ):  # fmt: skip
            if labelled:
                self.pictures.append(picture)
                self.groups += [
                    self._group(picture, members)
                    for members in groups
                    if members and not set(members) & set(singles)
                ]

    def _members(self, release: _Release) -> list[list[Members]]:
        if not (path := beside(self.path, GROUPS_FILE)):
            self.notes.append(
                f"There is no {GROUPS_FILE} (it comes with MPII's evaluation kit), so the people "
                "of a picture who are not marked as single make up one group."
            )
            return [
                [[n for n, p in enumerate(frame.annorect, 1) if p.annopoints and n not in singles]]
                for frame, singles in zip(release.annolist, release.single_person, strict=True)
            ]
        groups = MatFile(path).read("groups", list[list[Members]])
        if len(groups) != len(release.annolist):
            raise InputError(
                f"{path}: has groups for {len(groups):,} pictures, but {self.path.name} has "
                f"{len(release.annolist):,}"
            )
        return groups

    def _group(self, picture: Frame, members: Members) -> Frame:
        if not all(1 <= member <= len(picture.annorect) for member in members):
            raise InputError(f"{self.path}: {picture.file} lacks people of its group {members}")
        return Frame(tuple(picture.annorect[int(n) - 1] for n in members), picture.image)

    def validation_groups(self) -> list[Frame]:
        if path := beside(self.path, VALIDATION_LIST):
            return find_listed(path, self.groups)
        usable = [group for group in self.groups if group.file not in _LISTED_BUT_NOT_SHIPPED]
        chosen = usable[::_TRAINING_GROUPS_PER_HELD_OUT][:_VALIDATION_GROUPS]
        self.notes.append(
            f"There is no {VALIDATION_LIST}, so validation is on every tenth group "
            f"({len(chosen)} in all), not on the published 350."
        )
        return chosen

    def table_of_groups(self, groups: list[Frame]) -> Annotations:
        return as_truth(groups, self.path, list(map(summary, groups)), self.notes)


def read_release(file: MatFile) -> Annotations:
    """The validation groups if their list is beside the file, and otherwise all labelled groups."""
    dataset = _Dataset(file)
    listed = beside(file.path, VALIDATION_LIST)
    return dataset.table_of_groups(dataset.validation_groups() if listed else dataset.groups)


def find_split(folder: Path, split: str) -> Annotations | None:
    """Validation is by group. Training is on whole pictures, but none with a validation group."""
    if not (path := first_file(folder, RELEASE_FILE, f"*/{RELEASE_FILE}")):
        return None
    files = path, beside(path, GROUPS_FILE), beside(path, VALIDATION_LIST)
    truth = _splits(path, tuple(file and zlib.crc32(file.read_bytes()) for file in files))[split]
    return replace(truth, root=find_root(path, truth.images.files, PICTURE_FOLDERS))


@lru_cache(maxsize=1)
def _splits(path: Path, checksums: tuple[int | None, ...]) -> dict[str, Annotations]:
    """Both, kept while the files' `checksums` hold: the release is slow to parse."""
    dataset = _Dataset(MatFile(path))
    validation = dataset.validation_groups()
    excluded = {group.file for group in validation} | _LISTED_BUT_NOT_SHIPPED
    pictures = [picture for picture in dataset.pictures if picture.file not in excluded]
    train = as_truth(pictures, path, notes=dataset.notes)
    # A picture without labels shows people all the same, so it is no example of background.
    train = train.subset(np.unique(train.people.image))
    return {"train": train, "val": dataset.table_of_groups(validation)}


def write_dataset(folder: Path, train: Annotations, val: Annotations) -> None:
    """The release, its groups file and the validation list. Each picture is one group."""
    pictures = [_picture(split, row) for split in (train, val) for row in range(len(split))]
    sizes = [len(picture["annorect"]) for picture in pictures]
    release = {
        "annolist": pictures,
        "img_train": [1] * len(pictures),
        "single_person": cell_array([[]] * len(pictures)).T,
    }
    write_mat(folder / RELEASE_FILE, RELEASE=[release])
    groups = [cell_array([list(range(1, size + 1))]) for size in sizes]
    write_mat(folder / GROUPS_FILE, groups=cell_array(groups).T)
    held_out = msgspec.convert(pictures[len(train) :], list[Frame])
    listed = [summary(picture) for picture in held_out if picture.annorect]
    write_json(folder / VALIDATION_LIST, GroupList(listed))


def _picture(truth: Annotations, row: int) -> dict[str, Any]:
    people = truth.people_in(row)
    centres, scales = centres_and_scales(people)
    records = [
        person | {"objpos": [{"x": [x], "y": [y]}], "scale": [scale]}
        for person, (x, y), scale in zip(
            annolist.true_people(people, origin=1), centres.tolist(), scales.tolist(), strict=True
        )
    ]
    return {"image": [{"name": str(truth.images.files[row])}], "annorect": records}
