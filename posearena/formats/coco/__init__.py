"""COCO keypoint files for any skeleton, and their relatives CrowdPose and OCHuman."""

from posearena.errors import naming
from posearena.formats.base import Format
from posearena.formats.coco import folders, ochuman, tables, writing
from posearena.formats.coco_records import Dataset
from posearena.formats.holdout import share_of
from posearena.formats.probe import Probe
from posearena.structures import Annotations


class Coco(Format):
    name = "coco"
    suffixes = (".json",)
    layouts = writing.LAYOUTS

    def recognises(self, probe: Probe) -> bool:
        """Any of its lists will do, so that reading can name the one that is missing."""
        return probe.opening == "{" and bool(probe.keys & {"images", "annotations", "categories"})

    def read_labels(self, probe: Probe) -> Annotations:
        """`root` is the nearby folder that holds the file's pictures, if any does."""
        native = "keypoint_names" in probe.keys and "categories" not in probe.keys
        dataset = probe.json(ochuman.Dataset if native else Dataset)
        with naming(probe.path):
            annotations = ochuman.tabulate(dataset) if native else tables.tabulate(dataset)
        return folders.with_pictures(annotations, probe.path)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """From an export that has no splits, a tenth of the pictures are the `val` split."""
        if path := folders.split_file(folder.path, split):
            return self.read_labels(folder.at(path))
        if not (name := folders.unsplit_file(folder.path)):
            return None
        whole = folder.at(folder.path / name)
        if folders.is_held_out(folder.path.resolve(), name):
            return self.read_labels(whole) if split == "val" else None
        return share_of(self.read_labels(whole), split)
