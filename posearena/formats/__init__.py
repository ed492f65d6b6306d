"""Files to structures and back. These functions take any format in `FORMATS`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from posearena.errors import InputError, naming
from posearena.formats import (
    alphapose,
    coco,
    cvat,
    dlc,
    label_studio,
    mot,
    mpii,
    openpifpaf,
    openpose,
    pascal,
    posetrack,
    seeming,
    sleap,
    table,
    ultralytics,
    waf,
    yolo,
)
from posearena.formats.base import Format
from posearena.formats.coco.writing import annotations_kind, write_annotations
from posearena.formats.kinds import of_category
from posearena.formats.mpii import single
from posearena.formats.posetrack import cvpr17
from posearena.formats.probe import Probe
from posearena.formats.records import Records
from posearena.formats.repairs import are_fractions, are_percentages
from posearena.formats.results.listing import are_listed, why_not_results
from posearena.formats.results.pairing import paired
from posearena.formats.unknown import why_not_labels
from posearena.outputs import Output
from posearena.structures import Annotations, Images, Poses
from posearena.structures.rows import Split

__all__ = [
    "FORMATS",
    "annotations_kind",
    "find_split",
    "is_dataset",
    "read_annotations",
    "read_results",
    "read_split",
    "read_splits",
    "result_files",
    "results_name",
    "write_annotations",
    "write_results",
]

GENERATED_MARK = "GENERATED.json"

# The first that takes a path reads it. So a format comes before any that it is a dialect of, and
# COCO, which takes any JSON file that is named after a split, stays last.
FORMATS: list[Format] = [
    posetrack.PoseTrack(),
    cvpr17.MultiPersonPoseTrack(),
    mpii.Mpii(),
    single.MpiiSingle(),
    pascal.Pascal(),
    waf.WeAreFamily(),
    dlc.DeepLabCut(),
    openpifpaf.OpenPifPaf(),
    openpose.OpenPose(),
    ultralytics.Ultralytics(),
    alphapose.AlphaPose(),
    table.Table(),
    mot.MotChallenge(),
    coco.CocoLabels(),
    yolo.Yolo(),
    cvat.Cvat(),
    label_studio.LabelStudio(),
    sleap.Sleap(),
    coco.Coco(),
]


def read_annotations(
    path: Path | str, category: str | None = None, split: str = "val"
) -> Annotations:
    """A file of labels, a folder of PoseTrack sequences, or a dataset's `split`.

    Args:
        category: The one kind of body to keep. It is needed where skeletons differ.
    """
    probe = Probe(_existing(path), category)
    if (truth := _read(probe, split)) is None:
        if split != "val" and _read(probe) is not None:
            raise InputError(f"{path}: has no {split} split")
        raise InputError(f"{path}: {why_not_labels(probe, FORMATS)}")
    return truth


def _read(probe: Probe, split: str = "val") -> Annotations | None:
    if format := _recognised(probe):
        return _signed(format.read_labels(probe), format, probe)
    return find_split(probe, split) if probe.path.is_dir() else None


def _recognised(probe: Probe) -> Format | None:
    return next((format for format in FORMATS if format.recognises(probe)), None)


def read_split(folder: Path | str, split: str, category: str | None = None) -> Annotations:
    """The `train` or `val` split of a dataset: a folder as it is published, or a file of labels."""
    folder = Path(folder)
    if split not in ("train", "val"):
        raise InputError(f"a split is 'train' or 'val', not {split!r}")
    probe = Probe(_existing(folder), category)
    if (truth := find_split(probe, split)) is None:
        if not folder.is_dir():
            raise InputError(f"{folder}: {why_not_labels(probe, FORMATS)}")
        has_other = find_split(probe, "train" if split == "val" else "val") is not None
        raise InputError(
            f"{folder}: found no {split} split, such as annotations/person_keypoints_{split}.json "
            f"(COCO), {mpii.release.RELEASE_FILE} (MPII) or annotations/{split}/*.json (PoseTrack)"
            + ("" if has_other else f". It {why_not_labels(probe, FORMATS)}")
        )
    return truth


def is_dataset(path: Path) -> bool:
    """Whether it has splits of its own: a folder, or the file that describes one."""
    probe = Probe(path)
    return path.is_dir() or any(format.has_splits(probe) for format in FORMATS)


def read_splits(path: Path | str, category: str | None = None) -> dict[str, Annotations]:
    """All the labels there: a dataset's `train` and `val`, or those of one file as `train`."""
    probe = Probe(_existing(path), category)
    found = {name: find_split(probe, name) for name in ("train", "val") if is_dataset(probe.path)}
    splits = {name: labels for name, labels in found.items() if labels is not None}
    return splits or {"train": read_annotations(path, category)}


def find_split(folder: Probe, split: str) -> Annotations | None:
    """`read_split`, or None where no format finds one."""
    if not folder.path.is_dir():
        format = _recognised(folder)
        return _signed(format.read_share(folder, split), format, folder) if format else None
    for format in FORMATS:
        if (truth := format.find_split(folder, split)) is not None:
            if (folder.path / GENERATED_MARK).exists():
                truth = replace(truth, notes=("These scenes are generated.", *truth.notes))
            return _signed(truth, format, folder)
    return None


def _signed(truth: Annotations, format: Format, probe: Probe) -> Annotations:
    """The table of the category that is asked for, saying where it came from."""
    with naming(probe.path):
        truth = of_category(truth, probe.category)
    return replace(truth, format=truth.format or format.name, inputs=(probe.path, *truth.inputs))


def _format_of(truth: Annotations) -> Format:
    name = truth.format or coco.Coco.name
    return {each: format for format in FORMATS for each in (format.name, *format.editions)}[name]


def _existing(path: Path | str) -> Path:
    if not Path(path).exists():
        raise InputError(f"{path}: there is no such file or folder")
    if Probe(Path(path)).start.startswith(seeming.LFS_OPENING):
        raise InputError(f"{path}: is {seeming.LFS_POINTER}")
    return Path(path)


def results_name(truth: Annotations) -> str:
    """What to call the file or folder that `write_results` makes."""
    return _format_of(truth).results_name


def result_files(path: Path, truth: Annotations, tracked: bool = False) -> list[Output]:
    """What `write_results` would write there, for `outputs.claim`."""
    return _format_of(truth).result_files(path, truth, tracked)


def read_results(path: Path | str, truth: Annotations) -> Sequence[Poses]:
    """Any tool's poses for each row of `truth.images`, on `truth.skeleton`."""
    category = truth.categories[0].name if truth.other_categories else None
    poses = _any_results(Probe(_existing(path), category), truth)
    found = Split.of(poses, Poses.empty(len(truth.skeleton))).rows
    if are_fractions(found.joints, found.present):
        raise InputError(f"{path}: every joint is a fraction of its picture; give pixels")
    if are_percentages(found, truth.people):
        raise InputError(
            f"{path}: its joints end at 100, as percentages do, unlike the labels'; give pixels"
        )
    return poses


def _any_results(probe: Probe, truth: Annotations) -> Sequence[Poses]:
    """A tool's own results; else a second labeller's file; else the results of the truth's kind."""
    for format in FORMATS:
        if format.holds_results(probe):
            return format.read_results(probe.path, truth)
    own = _format_of(truth)
    if own.takes_labels_as_results and not are_listed(probe) and (labels := _read(probe)):
        records, images = Records.of_labels(labels), labels.images
        # Another labeller's folder would hold out other pictures than the truth's does.
        if labels.set_aside and (rest := find_split(probe, "train")):
            more = Records.of_labels(rest)
            records = Records.concatenate([records, replace(more, image=more.image + len(images))])
            images = Images.concatenate([images, rest.images])
        with naming(probe.path):
            return paired(records, images, labels.skeleton, truth)
    if probe.path.is_dir() and Path(own.results_name).suffix:
        raise InputError(f"{probe.path}: {why_not_results(probe)}")
    return own.read_results(probe.path, truth)


def write_results(path: Path | str, truth: Annotations, poses: Sequence[Poses]) -> None:
    """Write the poses for each row of `truth.images` in the benchmark's submission format."""
    if len(poses) != len(truth):
        raise ValueError(f"{len(truth)} images need as many Poses, not {len(poses)}")
    _format_of(truth).write_results(Path(path), truth, poses)
