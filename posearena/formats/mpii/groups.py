"""MPII's groups, the units of its multi-person protocol, in the files that list them alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.formats import annolist, regions
from posearena.formats.annolist import Frame
from posearena.formats.jsonfiles import read_json
from posearena.formats.matfiles import MatFile
from posearena.formats.records import find_root, listed_images
from posearena.formats.skeletons import MPII
from posearena.structures import Annotations

VALIDATION_LIST = "MPI_MP_VAL_annotations.json"
VARIABLES = ("annolist_test_multi", "annolist")
PICTURE_FOLDERS = ("images", "")


class Group(msgspec.Struct):
    """All that a method may know of a group, in MATLAB's pixels."""

    im_name: str
    center_bbox: tuple[float, float, float, float]
    group_scale: float


class GroupList(msgspec.Struct):
    root: list[Group]


class _Placed(msgspec.Struct):
    center_bbox: msgspec.Raw


class Outline(msgspec.Struct):
    """What tells a `GroupList` from other files with a `root`, even if its values are wrong."""

    root: list[_Placed]


def summary(group: Frame) -> Group:
    """NaN for a group in which nobody has a centre and a scale."""
    placed = [
        (centre.x[0], centre.y[0], person.scale[0])
        for person in group.annorect
        for centre in person.objpos
        if centre.x and centre.y and person.scale
    ]
    x, y, scale = np.array(placed or [(np.nan,) * 3]).T.tolist()
    return Group(group.file, (min(x), min(y), max(x), max(y)), sum(scale) / len(scale))


def beside(path: Path, name: str) -> Path | None:
    """A companion file: next to `path`, in a folder next to it, or one level up."""
    here = path.absolute().parent
    above = here.parent
    places = [here / name, *sorted(here.glob(f"*/{name}")), above / name, above / "jsons" / name]
    return next((place for place in places if place.is_file()), None)


def as_truth(
    frames: Sequence[Frame], path: Path, groups: Sequence[Group] = (), notes: Sequence[str] = ()
) -> Annotations:
    """A row for each of `frames`, which are whole pictures unless `groups` says where they are."""
    images = listed_images([group.im_name for group in groups] or [frame.file for frame in frames])
    boxes = np.array([group.center_bbox for group in groups]).reshape(-1, 4) - 1
    if groups and np.isfinite(boxes).all():
        places = regions.around(boxes, np.array([group.group_scale for group in groups]))
        images = replace(images, regions=places["regions"], anchors=places["anchors"])
    records = annolist.read_records(frames, MPII, path).shifted(-1)
    labelled = records[np.any(records.present, axis=1)]
    root = find_root(path, images.files, PICTURE_FOLDERS)
    return labelled.as_truth(MPII, images, "mpii", "mpii", root, notes)


def read_group_list(path: Path) -> Annotations:
    """Groups without their people, which is all there is of the test set."""
    return as_truth([], path, read_json(path, GroupList).root)


def read_labelled_groups(file: MatFile) -> Annotations:
    """An `annolist` with an entry for each group, such as `mpi_val_groundtruth.mat`."""
    frames = file.read(file.choose(*VARIABLES), list[Frame])
    groups = [summary(frame) for frame in frames]
    if not any(frame.file for frame in frames) and (names := beside(file.path, VALIDATION_LIST)):
        listed = read_json(names, GroupList).root
        if len(listed) == len(groups):
            groups = listed
    return as_truth(frames, file.path, groups)


def find_listed(path: Path, groups: Sequence[Frame]) -> list[Frame]:
    """Those of `groups` that the list at `path` means, in its order."""
    by_picture: dict[str, list[Frame]] = {}
    for group in groups:
        by_picture.setdefault(group.file, []).append(group)
    chosen = []
    for position, wanted in enumerate(read_json(path, GroupList).root):
        if not (candidates := by_picture.get(wanted.im_name)):
            raise InputError(f"{path}: root[{position}]: {wanted.im_name} has no training group")
        gaps = np.array([summary(group).center_bbox for group in candidates]) - wanted.center_bbox
        chosen.append(candidates[np.argsort(abs(gaps).sum(axis=1))[0]])
    return chosen
