"""The results in a model's folder, and `validation.json`, which says what they are results of."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Self

import numpy as np

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats import read_annotations, read_split, results_name
from posearena.formats.jsonfiles import read_json
from posearena.outputs import Kind, Output, marked
from posearena.structures import Annotations

FORMAT_VERSION = 1
BOX_RESULTS = "results-boxes.json"
TRUE_BOXES = "The model was given the true boxes, which no detector would match."
_NAME = "validation.json"
_KIND = Kind("a record of validation", (".json",), marked(b'"labels_hash":'))


@dataclass(frozen=True)
class Validation:
    """What a model's results are of.

    Attributes:
        results: The name of their file or folder, beside this record.
        results_hash: The record says nothing of results that have been replaced since.
        data, pictures: The labels' path as it was given, and their size. Only messages use them.
        category: The labels' only one, or the one that `--category` kept.
        made_from: A hash of the checkpoint and the pictures, where `fit` made the results.
    """

    results: str
    results_hash: str
    labels_hash: str
    data: str
    pictures: int
    category: str | None = None
    true_boxes: bool = False
    made_from: str | None = None
    format_version: int = FORMAT_VERSION

    @classmethod
    def write(
        cls, results: Path, truth: Annotations, true_boxes: bool, made_from: str | None = None
    ) -> None:
        """Describe the `results` that have just been written."""
        hashes = content_hash(results), _labels_hash(truth)
        about = str(next(iter(truth.inputs), truth.root)), len(truth.labelled_images)
        category = None if truth.categories[1:] else truth.categories[0].name
        record = cls(results.name, *hashes, *about, category, true_boxes, made_from)
        write_json(results.with_name(_NAME), record, indent=1)

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """That of a model's folder. Any other path has none."""
        if not (path := folder / _NAME).is_file() or not _KIND.recognises(path):
            return None
        if (record := read_json(path, cls)).format_version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later posearena; upgrade to open it")
        results = folder / record.results
        return record if results.exists() and content_hash(results) == record.results_hash else None

    @staticmethod
    def file(folder: Path) -> Output:
        return folder / _NAME, _KIND

    def is_of(self, truth: Annotations) -> bool:
        return _labels_hash(truth) == self.labels_hash

    def split_of(self, data: Path, category: str | None) -> Annotations | None:
        """The labels in `data` that these results are of, if it has them."""
        return next(filter(self.is_of, _readings(data, category or self.category)), None)


def _readings(data: Path, category: str | None) -> Iterator[Annotations]:
    """A file may be a whole validation split, or labels of which a share was held out."""
    with suppress(InputError):  # Reading it as any other truth will say what is wrong.
        yield read_annotations(data, category)
        if data.is_file():
            yield read_split(data, "val", category)


def results_in(path: Path, truth: Annotations) -> Path:
    """The results in a model's folder, which must be of `truth`. Any other path is itself."""
    if record := Validation.of(path):
        if not record.is_of(truth):
            kind = f" (category {record.category!r})" if record.category else ""
            raise InputError(
                f"{path} has results for other pictures or labels: {record.pictures:,} validation "
                f"pictures of {record.data}{kind}. {_advice(path)} If labels were only corrected, "
                f"give {path / record.results} itself"
            )
        return path / record.results
    if (inside := path / results_name(truth)).exists():
        return inside
    if (path / "model.ckpt").is_file():
        raise InputError(
            f"{path} has a model, but no results. Run its `fit` command again, which will only "
            f"score the validation split. {_advice(path)}"
        )
    if (path / "run.json").is_file():
        raise InputError(f"{path} has not finished training. Its `fit` command goes on from there")
    if (path / "report.json").is_file():
        models = sorted({str(each.parent) for each in path.glob("*/results*")})
        raise InputError(f"{path} is a whole comparison. Give one model: {', '.join(models)}")
    return path


def had_true_boxes(path: Path) -> bool:
    record = Validation.of(path)
    return record is not None and record.true_boxes


def _advice(folder: Path) -> str:
    return (
        f"To score other data, first run `posearena predict {quote(str(folder))} DATA --out "
        "FILE.json`, and give that file."
    )


def content_hash(path: Path) -> str:
    """Of a file, or of those in a folder."""
    hashed = hashlib.sha256()
    for file in sorted(path.glob("[!.]*")) if path.is_dir() else [path]:
        hashed.update(file.read_bytes() if file.is_file() else b"")
    return hashed.hexdigest()[:16]


def _labels_hash(truth: Annotations) -> str:
    """Changes with the pictures' ids and any joint, but not with where the files are."""
    people = truth.people
    hashed = hashlib.sha256(repr((truth.skeleton.joints, truth.images.ids.tolist())).encode())
    for column in people.image, np.nan_to_num(people.labelled_joints):
        hashed.update(column.astype("<f8").tobytes())
    return hashed.hexdigest()[:16]
