"""Files to structures and back. These functions take any supported format."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from posearena.errors import InputError
from posearena.formats import (
    coco,
    mpii,
    mpii_groups,
    mpii_results,
    mpii_single,
    pascal,
    posetrack,
    posetrack_cvpr17,
    waf,
)
from posearena.formats.matfiles import MatFile
from posearena.formats.regions import keep_in_region
from posearena.formats.repairs import are_fractions, are_percentages
from posearena.outputs import Output
from posearena.structures import Annotations, Poses
from posearena.structures.rows import Split

__all__ = [
    "is_sequences",
    "keep_in_region",
    "read_annotations",
    "read_results",
    "read_split",
    "result_files",
    "results_name",
    "write_results",
]

GENERATED_MARK = "GENERATED.json"

# COCO is last, because it takes any JSON file that is named after the split.
_LAYOUTS = (mpii, mpii_single, posetrack, posetrack_cvpr17, pascal, waf, coco)
_RESULT_FORMATS: dict[str, tuple[ModuleType, str]] = {
    "coco": (coco, "results.json"),
    "mpii": (mpii_results, "results.mat"),
    "mpii-single": (mpii_single, "results.mat"),
    "posetrack17": (posetrack, "results"),
    "posetrack18": (posetrack, "results"),
    "posetrack21": (posetrack, "results"),
    "posetrack-cvpr17": (posetrack_cvpr17, "results.mat"),
    "pascal": (mpii_results, "results.mat"),
    "waf": (waf, "results.mat"),
}
# Keys that only one JSON format has, and has in its first records. Any other file is COCO's.
_JSON_KEYS = {
    "posetrack": rb'"(annolist|vid_id|bbox_head|is_labeled|scores)"\s*:',
    "mpii": rb'"center_bbox"\s*:',
    "mpii-single": rb'\A[^][{]*\[\s*\{[^{}]*"center"\s*:',
}
_JSON_READERS = {
    "posetrack": posetrack.read_annotations,
    "mpii": mpii_groups.read_group_list,
    "mpii-single": mpii_single.read_annotations,
    "coco": coco.read_annotations,
}
_SNIFFED_BYTES = 2**16


def read_annotations(path: Path | str) -> Annotations:
    """An annotation file, a folder of PoseTrack sequences, or a dataset's validation split."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    if path.is_dir():
        return _read_folder(path)
    if path.suffix.lower() == ".mat":
        return _read_mat(MatFile(path))
    if path.suffix.lower() == ".txt":
        return (pascal if path.name.endswith(pascal.LIST_ENDING) else waf).read_annotations(path)
    return _JSON_READERS[_json_format(path)](path)


def _json_format(path: Path) -> str:
    with path.open("rb") as file:
        opening = file.read(_SNIFFED_BYTES)
    return next((name for name, keys in _JSON_KEYS.items() if re.search(keys, opening)), "coco")


def is_sequences(folder: Path) -> bool:
    """Whether the folder's own files are PoseTrack's, and no dataset is laid out below it."""
    files = posetrack.sequence_files(folder)
    if not files or _json_format(files[0]) != "posetrack":
        return False
    # Results for a whole dataset may have been saved at its top.
    return not posetrack.has_split_folders(folder)


def _read_folder(folder: Path) -> Annotations:
    # Sequences are often named `..._val.json`, which would pass for a COCO split.
    if is_sequences(folder):
        return posetrack.read_annotations(folder)
    if (truth := _find_split(folder, "val")) is not None:
        return truth
    if posetrack.sequence_files(folder):
        return posetrack.read_annotations(folder)
    raise InputError(f"{folder}: holds neither PoseTrack sequences nor a validation split")


def _read_mat(file: MatFile) -> Annotations:
    name = file.choose("RELEASE", "pos_gt_src", "annolist_test_multi", "annolist")
    fields = file.variables[name].dtype.names or ()
    if name == "RELEASE":
        return mpii.read_release(file)
    if name == "pos_gt_src":
        return mpii_single.read_arrays(file)
    if "num_frames" in fields:
        return posetrack_cvpr17.read_annotations(file)
    if "is_labeled" in fields:
        return posetrack.read_annotations(file.path)
    return mpii_groups.read_labelled_groups(file)


def read_split(folder: Path | str, split: str) -> Annotations:
    """The `train` or `val` split of a dataset, in the layout that it is published in."""
    folder = Path(folder)
    if split not in ("train", "val"):
        raise InputError(f"a split is 'train' or 'val', not {split!r}")
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder")
    if (truth := _find_split(folder, split)) is None:
        raise InputError(
            f"{folder}: found no {split} split, such as annotations/person_keypoints_{split}.json "
            f"(COCO), {mpii.RELEASE_FILE} (MPII) or annotations/{split}/*.json (PoseTrack). "
            "docs/datasets.md lists every layout"
        )
    return truth


def _find_split(folder: Path, split: str) -> Annotations | None:
    for layout in _LAYOUTS:
        if (truth := layout.find_split(folder, split)) is not None:
            if (folder / GENERATED_MARK).exists():
                return replace(truth, notes=("These scenes are generated.", *truth.notes))
            return truth
    return None


def results_name(truth: Annotations) -> str:
    """What to call the file, or for PoseTrack the folder, that `write_results` makes."""
    return _RESULT_FORMATS[truth.format][1]


def result_files(path: Path, truth: Annotations, tracked: bool = False) -> list[Output]:
    """What `write_results` would write there, for `outputs.claim`."""
    files: list[Output] = _RESULT_FORMATS[truth.format][0].result_files(path, truth, tracked)
    return files


def read_results(path: Path | str, truth: Annotations) -> Sequence[Poses]:
    """The poses for each row of `truth.images`, on `truth.skeleton`."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    poses = _RESULT_FORMATS[truth.format][0].read_results(path, truth)
    found = Split.of(poses, Poses.empty(len(truth.skeleton))).rows
    if are_fractions(found.joints, found.present):
        raise InputError(f"{path}: every joint is a fraction of its picture; give pixels")
    if are_percentages(found, truth.people):
        raise InputError(
            f"{path}: its joints end at 100, as percentages do, unlike the labels'; give pixels"
        )
    return poses


def write_results(path: Path | str, truth: Annotations, poses: Sequence[Poses]) -> None:
    """Write the poses for each row of `truth.images` in the benchmark's submission format."""
    if len(poses) != len(truth):
        raise ValueError(f"{len(truth)} images need as many Poses, not {len(poses)}")
    _RESULT_FORMATS[truth.format][0].write_results(Path(path), truth, poses)
