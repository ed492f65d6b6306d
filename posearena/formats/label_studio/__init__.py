"""Label Studio's own exports, JSON and JSON-MIN.

Every command imports this file, so the reader and the writer are imported where they are used.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from posearena.formats.base import Format
from posearena.formats.details import Detail
from posearena.formats.exports import is_coco_dataset
from posearena.formats.probe import Probe
from posearena.structures import Annotations

_OPENING_BYTES = 2**20
_MARKS = re.compile(rb'"(annotations|completions|annotation_id|keypointlabels)"')


class LabelStudio(Format):
    name = "label-studio"
    suffixes = (".json",)
    split_files = ("{split}.json", "{split}/*.json")
    unsplit_files = ("*.json",)
    holds = (
        Detail.BOXES | Detail.JOINTLESS | Detail.SUPPLEMENT | Detail.CATEGORIES | Detail.BACKGROUND
    )

    def recognises(self, probe: Probe) -> bool:
        """Results are a list too, and may be too long to decode just to be told apart."""
        if probe.opening != "[":
            return False
        with probe.path.open("rb") as file:
            marks = _MARKS.findall(file.read(_OPENING_BYTES).replace(b"\0", b""))
        return bool(marks) and ("data" in probe.keys or bool({*marks} - {b"annotations"}))

    def read_labels(self, probe: Probe) -> Annotations:
        from posearena.formats.label_studio import reading

        return reading.read_labels(probe)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        return None if is_coco_dataset(folder.path) else super().find_split(folder, split)

    def write_labels(self, path: Path, labels: Annotations) -> None:
        from posearena.formats.label_studio import writing

        writing.write_tasks(path, labels)

    def write_dataset(self, folder: Path, splits: Mapping[str, Annotations]) -> None:
        from posearena.formats.label_studio import writing

        super().write_dataset(folder, splits)
        writing.write_interface(folder / "interface.xml", next(iter(splits.values())))
