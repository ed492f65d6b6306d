"""Ultralytics' YOLO pose datasets, and the text files of its results."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from posearena.errors import InputError
from posearena.formats.base import Format
from posearena.formats.coco import folders
from posearena.formats.details import Detail
from posearena.formats.exports import is_coco_dataset
from posearena.formats.probe import Probe
from posearena.formats.results import read_poses
from posearena.formats.yolo import description, reading, results, splits, writing
from posearena.structures import Annotations, Poses


class Yolo(Format):
    name = "yolo"
    suffixes = description.SUFFIXES
    holds = (
        Detail.HIDDEN
        | Detail.BOXES
        | Detail.JOINTLESS
        | Detail.SUPPLEMENT
        | Detail.CATEGORIES
        | Detail.BACKGROUND
    )

    def recognises(self, probe: Probe) -> bool:
        return description.is_description(probe.path)

    def has_splits(self, probe: Probe) -> bool:
        return self.recognises(probe)

    def read_labels(self, probe: Probe) -> Annotations:
        return self.read_share(probe, "val")

    def read_share(self, probe: Probe, split: str) -> Annotations:
        return reading.read_split(description.read_description(probe.path), split, probe.category)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        source = _source(folder.path)
        return self.read_share(folder.at(source), split) if source else None

    def write_dataset(self, folder: Path, splits: Mapping[str, Annotations]) -> None:
        writing.write_dataset(folder, splits)

    def holds_results(self, probe: Probe) -> bool:
        folder = probe.path
        return folder.is_dir() and results.are_results(folder) and not _source(folder)

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        is_text = self.holds_results(Probe(path))
        return results.read_results(path, truth) if is_text else read_poses(path, truth)


def _source(folder: Path) -> Path | None:
    """A dataset's YAML, or its folder if it has none. COCO files that it was made from say more."""
    if not (described := description.descriptions_in(folder)) and not splits.laid_out(folder):
        return None
    if any(map(description.has_poses, described)):
        if is_coco_dataset(folder):
            return None
    elif folders.split_file(folder, "val") or folders.unsplit_file(folder):
        return None
    if described[1:]:
        raise InputError(
            f"{described[0]} and {described[1].name} both describe a dataset. Give the file to use"
        )
    if described:
        return described[0]
    return usual if (usual := folder / "data.yaml").is_file() else folder
