"""CVAT's own XML: "CVAT for images 1.1" and "CVAT for video 1.1".

Every command imports this file, so the reader and the writer are imported where they are used.
"""

import re
from pathlib import Path

from posearena.formats.base import Format
from posearena.formats.details import Detail
from posearena.formats.exports import is_coco_dataset
from posearena.formats.holdout import sibling_splits
from posearena.formats.probe import Probe
from posearena.structures import Annotations

_ROOT = re.compile(r"<annotations[\s>]")


class Cvat(Format):
    name = "cvat"
    suffixes = (".xml",)
    split_files = ("{split}.xml", "{split}/annotations.xml", "annotations/{split}.xml")
    unsplit_files = ("*.xml",)
    holds = Detail.HIDDEN | Detail.BOXES | Detail.SUPPLEMENT | Detail.CATEGORIES | Detail.BACKGROUND

    def recognises(self, probe: Probe) -> bool:
        return probe.suffix in self.suffixes and bool(_ROOT.search(probe.start))

    def has_splits(self, probe: Probe) -> bool:
        from posearena.formats.cvat import reading

        return self.recognises(probe) and reading.has_splits(probe)

    def read_labels(self, probe: Probe) -> Annotations:
        from posearena.formats.cvat import reading

        return reading.read_table(probe)[0]

    def read_share(self, probe: Probe, split: str) -> Annotations:
        from posearena.formats.cvat import reading

        if sibling_splits(probe.path).keys() - {"train"}:
            return super().read_share(probe, split)
        return reading.read_split(probe, split)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        return None if is_coco_dataset(folder.path) else super().find_split(folder, split)

    def write_labels(self, path: Path, labels: Annotations) -> None:
        from posearena.formats.cvat import writing

        writing.write_labels(path, labels)
