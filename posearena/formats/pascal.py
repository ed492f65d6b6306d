"""The extended PASCAL-Person-Part (Xia et al., 2017): id lists, and a `.mat` for each picture."""

from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.files import write_bytes
from posearena.formats.base import Layout
from posearena.formats.matfiles import MatFile, cell_array, write_mat
from posearena.formats.mpii.results import WithMpiiResults
from posearena.formats.probe import Probe
from posearena.formats.records import Records, find_root, listed_images, read_lines
from posearena.formats.skeletons import PASCAL
from posearena.structures import Annotations
from posearena.wording import counted

_LIST_ENDING = "_id.txt"
_LABELS = "PersonJoints"
_PICTURE_FOLDERS = ("JPEGImages", "VOC2010/JPEGImages", "VOCdevkit/VOC2010/JPEGImages")


def _read_people(path: Path, row: int) -> Records:
    file = MatFile(path)
    joints, boxes = (file.read(name, list[list[float]]) for name in ("joints", "boxes"))
    if len(joints) != len(boxes):
        raise InputError(f"{path}: has joints for {len(joints)} people but {len(boxes)} boxes")
    for number, (person, box) in enumerate(zip(joints, boxes, strict=True), 1):
        if (len(person), len(box)) != (3 * len(PASCAL), 4):
            raise InputError(f"{path}: person {number} needs 14 x 3 joints and a 1 x 4 box")
    triples = np.array(joints).reshape(-1, len(PASCAL), 3)
    points = np.where(triples[..., 2:] != 0, triples[..., :2], np.nan)
    return Records.of([row] * len(points), points, boxes=np.array(boxes).reshape(-1, 4))


def _write_dataset(folder: Path, train: Annotations, val: Annotations) -> None:
    for split, truth in ("train", train), ("val", val):
        ids = [Path(file).stem for file in truth.images.files]
        write_bytes(folder / f"{split}{_LIST_ENDING}", "".join(f"{id}\n" for id in ids).encode())
        for row, id in enumerate(ids):
            people = truth.people_in(row)
            labelled = people.visibility[..., None] > 0
            triples = np.dstack([people.joints + 1, labelled]) * labelled
            joints, boxes = cell_array(list(triples)), cell_array(list(people.boxes + 1))
            write_mat(folder / _LABELS / f"{id}.mat", joints=joints, boxes=boxes)


class Pascal(WithMpiiResults):
    name = "pascal"
    suffixes = (".txt",)
    split_files = ("{split}" + _LIST_ENDING, "*/{split}" + _LIST_ENDING)
    layouts = (Layout(name, PASCAL, _write_dataset, "JPEGImages"),)

    def recognises(self, probe: Probe) -> bool:
        """A list of ids has no structure to go by."""
        return probe.path.name.endswith(_LIST_ENDING)

    def read_labels(self, probe: Probe) -> Annotations:
        """The pictures of an id list, such as `val_id.txt`."""
        path = probe.path
        ids = list(dict.fromkeys(line for _, line in read_lines(path)))
        folder = find_root(path, np.array([f"{id}.mat" for id in ids]), [_LABELS])
        labelled = [id for id in ids if (folder / f"{id}.mat").is_file()]
        if ids and not labelled:
            raise InputError(f"{path}: there is no {_LABELS}/{ids[0]}.mat near it, nor any other")
        notes = []
        if missing := len(ids) - len(labelled):
            notes.append(
                counted(
                    missing, "listed picture", f"has|have no file in {_LABELS} and is|are left out."
                )
            )
        people = [_read_people(folder / f"{id}.mat", row) for row, id in enumerate(labelled)]
        records = Records.concatenate([Records.of([], np.zeros((0, len(PASCAL), 2))), *people])
        images = listed_images([f"{id}.jpg" for id in labelled], ids=np.array(labelled, str))
        root = find_root(path, images.files, _PICTURE_FOLDERS)
        return records.shifted(-1).as_truth(PASCAL, images, self.name, "pascal", root, notes)
