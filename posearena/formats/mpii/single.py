"""MPII one person at a time: HRNet's and mmpose's JSON, its `gt_valid.mat`, and `preds` results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from posearena.files import write_json
from posearena.formats import regions
from posearena.formats.base import Format, Layout
from posearena.formats.jsonfiles import read_json
from posearena.formats.matfiles import MatFile, mat_kind, write_mat
from posearena.formats.mpii.groups import PICTURE_FOLDERS
from posearena.formats.mpii.results import check_alignment
from posearena.formats.probe import Probe
from posearena.formats.records import Records, as_dicts, find_root, first_file, listed_images
from posearena.formats.skeletons import MPII
from posearena.outputs import Output
from posearena.structures import Annotations, Images, People, Poses
from posearena.structures.boxes import diagonals

_SPLIT_FILES = {
    "train": ("annot/train.json", "annotations/mpii_train.json"),
    "val": ("annot/valid.json", "annotations/mpii_val.json"),
}
_HEAD = [MPII.joints.index(joint) for joint in ("head_bottom", "head_top")]
_PER_JOINT = msgspec.Meta(min_length=len(MPII), max_length=len(MPII))


class _Person(msgspec.Struct, gc=False):
    image: str
    center: tuple[float, float]
    scale: float
    # The test set has no joints.
    joints: Annotated[tuple[tuple[float, float], ...], _PER_JOINT] = ((0, 0),) * len(MPII)
    joints_vis: Annotated[tuple[float | bool, ...], _PER_JOINT] = (0,) * len(MPII)


def _read_people(path: Path) -> Annotations:
    """A row for each person. There are no head boxes, but `scale` is a fixed multiple of one."""
    people = read_json(path, list[_Person], strict=False)
    labelled = np.array([person.joints_vis for person in people], float).reshape(-1, len(MPII), 1)
    joints = np.array([person.joints for person in people], float).reshape(-1, len(MPII), 2)
    joints = np.where(labelled > 0, joints, np.nan)
    centres = np.array([person.center for person in people]).reshape(-1, 2)
    scales = np.array([person.scale for person in people])

    heads = joints[:, _HEAD].mean(axis=1)
    heads = np.where(np.isnan(heads), centres, heads)
    half_side = scales[:, None] / regions.SCALE_PER_DIAGONAL / np.sqrt(8)
    head_boxes = np.hstack([heads - half_side, heads + half_side])
    places = regions.around(np.hstack([centres, centres]) - 1, scales)
    images = listed_images([person.image for person in people], **places)
    return _as_truth(joints, head_boxes, images, path)


def _read_arrays(file: MatFile) -> Annotations:
    """The joints and head boxes of `gt_valid.mat`, which names no pictures."""
    joints = file.numbers("pos_gt_src", len(MPII), 2, -1).transpose(2, 0, 1)
    count = len(joints)
    joints[file.numbers("jnt_missing", len(MPII), count).T > 0] = np.nan
    head_boxes = file.numbers("headboxes_src", 2, 2, count).reshape(4, count).T
    return _as_truth(joints, head_boxes, listed_images([""] * count), file.path)


def _as_truth(joints: np.ndarray, heads: np.ndarray, images: Images, path: Path) -> Annotations:
    records = Records.of(np.arange(len(joints)), joints, head_boxes=heads).shifted(-1)
    root = find_root(path, images.files, PICTURE_FOLDERS)
    return records.as_truth(MPII, images, "mpii-single", "pckh", root)


def centres_and_scales(people: People) -> tuple[np.ndarray, np.ndarray]:
    """MPII's (N, 2) `objpos`, in MATLAB's pixels, and (N,) `scale` for posed people."""
    assert people.head_boxes is not None
    scales = regions.SCALE_PER_DIAGONAL * diagonals(people.head_boxes)
    return np.nanmean(people.as_poses().joints, axis=1) + 1, scales


def _write_dataset(folder: Path, train: Annotations, val: Annotations) -> None:
    for split, truth in ("train", train), ("val", val):
        people = truth.people
        centres, scales = centres_and_scales(people)
        labelled = people.visibility > 0
        records = as_dicts(
            image=truth.images.files[people.image],
            center=centres,
            scale=scales,
            joints=np.where(labelled[..., None], people.joints + 1, -1),
            joints_vis=labelled * 1,
        )
        write_json(folder / _SPLIT_FILES[split][0], records)


class MpiiSingle(Format):
    name = "mpii-single"
    suffixes = (".json", ".mat")
    takes_labels_as_results = False
    results_name = "results.mat"
    layouts = (Layout(name, MPII, _write_dataset),)

    def recognises(self, probe: Probe) -> bool:
        return "pos_gt_src" in probe.variables or (probe.opening == "[" and "center" in probe.keys)

    def read_labels(self, probe: Probe) -> Annotations:
        return _read_arrays(probe.mat) if probe.variables else _read_people(probe.path)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """Validation is by person. Training is on the whole pictures that have none of those."""
        if not (path := first_file(folder.path, *_SPLIT_FILES[split])):
            return None
        truth = _read_people(path)
        if split == "val":
            return truth
        if validation := self.find_split(folder, "val"):
            truth = truth.subset(
                np.flatnonzero(~np.isin(truth.images.files, validation.images.files))
            )
        files, rows = np.unique(truth.images.files, return_inverse=True)
        people = replace(truth.people, image=rows)[np.argsort(rows, kind="stable")]
        return replace(
            truth, images=listed_images(files), people=people, format="mpii", protocol="mpii"
        )

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        """`preds` is (N, 16, 2), with NaN for an absent joint. A third column is its score."""
        file = MatFile(path)
        has_scores = file.variables[file.choose("preds")].shape[-1] == 3
        preds = file.numbers("preds", -1, len(MPII), 2 + has_scores)
        check_alignment(path, [""] * len(preds), truth)
        scores = {"joint_scores": preds[..., 2]} if has_scores else {}
        records = Records.of(np.arange(len(preds)), preds[..., :2], **scores).shifted(-1)
        return records.converted(MPII, truth.skeleton).as_results(len(truth))

    def result_files(self, path: Path, truth: Annotations, tracked: bool) -> list[Output]:
        return [(path, mat_kind("single-person MPII results", "preds"))]

    def write_results(self, path: Path, truth: Annotations, poses: Sequence[Poses]) -> None:
        joints = regions.best_joints(poses, len(truth.skeleton))
        write_mat(path, preds=MPII.take(joints, truth.skeleton, np.nan) + 1)
