"""Hashes of all that a run learns from, so that it can tell when any of it was corrected."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Self

import numpy as np

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.formats.listed import listed_file
from posearena.progress import with_progress
from posearena.structures import Annotations
from posearena.structures.names import without_marks

_READERS = 8


@dataclass(frozen=True)
class Fingerprint:
    """Of a training split. It does not change with the folder, or when the files are copied.

    Attributes:
        parts: A hash of each thing that is learnt from, under its name in messages.
        stamps: A hash of the pictures' sizes and times. While it holds, they are not read again.
    """

    parts: dict[str, str]
    stamps: str

    @classmethod
    def of(cls, labels: Annotations, earlier: Self | None = None) -> Self:
        skeleton, people, regions = labels.skeleton, labels.people, labels.ignore_regions
        paths = [listed_file(labels, row) for row in labels.labelled_images]
        stamps = _of_text(
            [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, paths)]
        )
        unchanged = earlier is not None and earlier.stamps == stamps
        parts = {
            "joints' names": _of_text(skeleton.joints),
            "limbs": _of_text(skeleton.limbs),
            "flip pairs": _of_text(skeleton.flip_pairs),
            "sigmas": _of_text(skeleton.sigmas),
            "boxes": _of_arrays(people.boxes),
            "areas": _of_arrays(people.areas),
            "crowds": _of_arrays(people.crowd, regions.image, regions.starts, regions.vertices),
            "labelled frames": _of_arrays(labels.labelled_images),
            "pictures": earlier.parts["pictures"] if earlier and unchanged else _of_files(paths),
        }
        return cls(parts, stamps)


def labels_hash(labels: Annotations) -> str:
    """Changes with the list of images or any joint. Runs of every format hold this one."""
    names = tuple(map(without_marks, labels.skeleton.joints))
    people, text = labels.people, repr((names, labels.images.names.tolist())).encode()
    return digest([text, *(c.tobytes() for c in (people.image, people.joints, people.visibility))])


def weights_hash(checkpoint: Path) -> str:
    """Changes with the weights, but not with how they are tested."""
    tensors = Checkpoint.load(checkpoint).state_dict.values()
    return _of_arrays(*(tensor.float().numpy() for tensor in tensors))


def digest(parts: Iterable[bytes]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part)
    return hashed.hexdigest()[:16]


def _of_text(value: object) -> str:
    return digest([repr(value).encode()])


def _of_arrays(*arrays: np.ndarray) -> str:
    return digest(array.tobytes() for array in arrays)


def _of_files(paths: list[Path]) -> str:
    """A file that is listed many times, as a video is, is read once."""
    files = list(dict.fromkeys(paths))
    with ThreadPool(_READERS) as pool:
        read = pool.imap(_of_file, files, 1 + min(15, len(files) // 100))
        shown = with_progress(read, "Reading the training pictures", len(files))
        hashes = dict(zip(files, shown, strict=True))
    return digest(map(hashes.__getitem__, paths))


def _of_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
