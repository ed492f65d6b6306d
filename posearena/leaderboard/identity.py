"""Hashes that tell whether two truths, or two results, are the same."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from itertools import groupby

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.formats.coco.folders import split_file
from posearena.formats.coco.tables import image_table
from posearena.formats.coco_records import Dataset
from posearena.formats.jsonfiles import read_json
from posearena.metrics import Protocol
from posearena.metrics.sides import sequence_numbers
from posearena.structures import Annotations, Poses
from posearena.structures.names import without_marks
from posearena.structures.rows import Split


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, enc_hook=np.ndarray.tolist)).hexdigest()[:16]


def labels_hash(truth: Annotations, protocol: Protocol) -> str:
    """It changes with what the protocol scores by, and with nothing that a conversion changes.

    So not with the pictures' names and ids, nor with the order of pictures, people or joints.
    """
    truth = truth.converted(truth.skeleton.only(sorted(truth.skeleton.joints)))
    people, crowding = truth.people, truth.images.crowd_index
    rows = _rows(protocol.scored_columns(people))
    video = truth.images.sequences is not None
    ids = people.track_ids.tolist() if video and people.track_ids is not None else [0] * len(rows)
    starts = people.image.searchsorted(np.arange(len(truth) + 1)).tolist()
    sequences = sequence_numbers(truth) if video else np.arange(len(truth))
    clips = []
    for _, images in groupby(truth.labelled_images.tolist(), sequences.__getitem__):
        frames, numbers = [], dict[int, int]()  # Tracks are numbered as they appear.
        for image in images:
            span = slice(starts[image], starts[image + 1])
            listed = sorted(zip(rows[span], ids[span], strict=True))
            bodies = [(row, numbers.setdefault(id, len(numbers))) for row, id in listed]
            regions = sorted(map(_bytes, truth.ignore_regions_in(image)))
            frames.append([bodies, regions, None if crowding is None else float(crowding[image])])
        clips.append(digest(frames))
    sigmas = truth.skeleton.sigmas if protocol.uses_areas else None
    return digest([truth.skeleton.joints, sigmas, sorted(clips)])


def poses_hash(truth: Annotations, poses: Sequence[Poses], tracked: bool) -> str:
    """Of the joints and scores, in whatever order. If `tracked`, of the identities too."""
    found = Split.of(poses, Poses.empty(len(truth.skeleton))).rows
    joints = found.joints[:, np.argsort(truth.skeleton.joints)]
    ids = [found.track_ids] if tracked and found.track_ids is not None else []
    return digest(sorted(_rows([joints, 1000 * found.scores, *ids])))


def _rows(columns: Sequence[np.ndarray]) -> list[bytes]:
    """(N,) from columns of N rows each."""
    flat = [each.reshape(len(each), each[:1].size) for each in columns]
    return [row.tobytes() for row in _thousandths(np.hstack(flat))]


def _bytes(values: np.ndarray) -> bytes:
    return _thousandths(values).tobytes()


def _thousandths(values: np.ndarray) -> np.ndarray:
    """Formats differ in their last digits. No decimal lies on the edge that a third makes."""
    return np.nan_to_num(np.floor(1000 * values + 1 / 3), nan=0.5).astype("<f8")


def earlier_hashes(truth: Annotations) -> Iterator[str]:
    """Each hash that the entries of formats 1 and 2 may have for these labels."""
    yield from _hashes_of_format_2(truth)
    for path in truth.inputs[:1] if truth.format == "coco" else ():
        with suppress(InputError):  # It is in a layout that those releases did not read.
            if file := split_file(path, "val") if path.is_dir() else path:
                ids = image_table(read_json(file, Dataset, strict=False).images).ids
                yield from _hashes_of_format_2(_without_tracks(truth, ids))


def _hashes_of_format_2(truth: Annotations) -> Iterator[str]:
    """And that of 0.1.0, whose people had no `proposals`."""
    images, skeleton = truth.images, truth.skeleton
    rows = [images.ids, images.sequences, truth.labelled_images, images.crowd_index]
    names = list(map(without_marks, skeleton.joints))
    people = {each.name: getattr(truth.people, each.name) for each in fields(truth.people)}
    del people["category"]
    for each in people, {key: value for key, value in people.items() if key != "proposals"}:
        yield digest([names, skeleton.sigmas, rows, each, truth.ignore_regions])


def _without_tracks(truth: Annotations, ids: np.ndarray) -> Annotations:
    """A COCO file as it was read then: with no videos, and its pictures in the order of `ids`."""
    places = {id: place for place, id in enumerate(ids.tolist())}
    order = np.argsort([places.get(id, -1) for id in truth.images.ids.tolist()], kind="stable")
    image = np.argsort(order)[truth.people.image]
    people = replace(truth.people, image=image, track_ids=None)[np.argsort(image, kind="stable")]
    return replace(truth, images=replace(truth.images, sequences=None)[order], people=people)
