"""COCO keypoint files for any skeleton, and their relatives CrowdPose and OCHuman."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from posearena.errors import naming
from posearena.files import json_list
from posearena.formats.base import LABELS_FIRST, Format
from posearena.formats.coco import categories, folders, ochuman, streaming, tables, writing
from posearena.formats.coco_records import Dataset
from posearena.formats.holdout import as_validation, share_of
from posearena.formats.origins import Origin, WritePoses
from posearena.formats.probe import Probe
from posearena.outputs import Output
from posearena.structures import Annotations


def _has_poses(file: Probe) -> bool:
    """A benchmark's test set lists its pictures, and keeps their labels to itself."""
    return bool((dataset := file.fit(Dataset)) and categories.joints_by_category(dataset))


class Coco(Format):
    name = "coco"
    suffixes = (".json",)
    layouts = writing.LAYOUTS
    holds = writing.HELD
    wants_every_joint = True
    streams = True

    def recognises(self, probe: Probe) -> bool:
        """Any of its lists will do, so that reading can name the one that is missing."""
        return probe.opening == "{" and bool(probe.keys & {"images", "annotations", "categories"})

    def remark_on(self, probe: Probe) -> str | None:
        if probe.opening == "[" and "image_id" in probe.keys:
            return f"holds COCO results: a list, with no `images` or `categories`. {LABELS_FIRST}"
        return None

    def read_labels(self, probe: Probe) -> Annotations:
        """`root` is the nearby folder that holds the file's pictures, if any does."""
        native = "keypoint_names" in probe.keys and "categories" not in probe.keys
        dataset = probe.json(ochuman.Dataset if native else Dataset)
        with naming(probe.path):
            if native:
                table = ochuman.tabulate(dataset)
            else:
                table = tables.tabulate(dataset, probe.category)
        return folders.with_pictures(table, probe.path)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """From an export that has no splits, a tenth of the pictures are the `val` split."""
        train, val = (folders.split_files(folder.path, each) for each in ("train", "val"))
        if train and not val:
            return self._without_validation(folder, split)
        if path := folders.split_file(folder.path, split):
            return self.read_labels(folder.at(path))
        if not (name := folders.unsplit_file(folder.path)):
            return None
        whole = folder.at(folder.path / name)
        if folders.is_held_out(folder.path.resolve(), name):
            return self.read_labels(whole) if split == "val" else None
        return share_of(self.read_labels(whole), split)

    def _without_validation(self, folder: Probe, split: str) -> Annotations:
        """A labelled `test` split stands in for `val`, or else a tenth of `train` does."""
        files = map(folder.at, folders.split_files(folder.path, "test"))
        if (test := next(filter(_has_poses, files), None)) and split == "val":
            return as_validation(self.read_labels(test))
        path = folders.split_file(folder.path, "train")
        assert path is not None
        train = self.read_labels(folder.at(path))
        return train if test else share_of(train, split)

    def write_labels(self, path: Path, labels: Annotations) -> None:
        writing.write_labels(path, labels)

    def write_dataset(self, folder: Path, splits: Mapping[str, Annotations]) -> None:
        writing.write_dataset(folder, splits)

    def pose_files(self, path: Path, origin: Origin) -> list[Output]:
        return [(path, streaming.kind_of(origin))]

    @contextmanager
    def pose_writer(self, path: Path, origin: Origin) -> Iterator[WritePoses]:
        with json_list(path, origin.online) as extend:
            yield partial(streaming.append_records, extend, origin)


class CocoLabels(Format):
    """`predict --format coco-labels`: labels, where `coco` gives results. `Coco` reads them."""

    name = "coco-labels"
    holds = writing.HELD

    def write_dataset(self, folder: Path, splits: Mapping[str, Annotations]) -> None:
        writing.write_dataset(folder, splits)
