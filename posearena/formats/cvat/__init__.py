"""CVAT's own XML: "CVAT for images 1.1" and "CVAT for video 1.1"."""

from pathlib import Path

from posearena.formats.base import Format
from posearena.formats.cvat import reading, writing
from posearena.formats.details import Detail
from posearena.formats.exports import is_coco_dataset
from posearena.formats.holdout import sibling_splits
from posearena.formats.probe import Probe
from posearena.formats.xmlfiles import has_element
from posearena.structures import Annotations


class Cvat(Format):
    name = "cvat"
    suffixes = (".xml",)
    split_files = ("{split}.xml", "{split}/annotations.xml", "annotations/{split}.xml")
    unsplit_files = ("*.xml",)
    holds = Detail.HIDDEN | Detail.BOXES | Detail.SUPPLEMENT | Detail.CATEGORIES | Detail.BACKGROUND

    def recognises(self, probe: Probe) -> bool:
        return probe.suffix in self.suffixes and has_element(probe.path, "annotations")

    def has_splits(self, probe: Probe) -> bool:
        return self.recognises(probe) and reading.has_splits(probe)

    def read_labels(self, probe: Probe) -> Annotations:
        return reading.read_table(probe)[0]

    def read_share(self, probe: Probe, split: str) -> Annotations:
        if sibling_splits(probe.path).keys() - {"train"}:
            return super().read_share(probe, split)
        return reading.read_split(probe, split)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        return None if is_coco_dataset(folder.path) else super().find_split(folder, split)

    def write_labels(self, path: Path, labels: Annotations) -> None:
        writing.write_labels(path, labels)
