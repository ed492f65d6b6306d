"""The interface that every format has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from posearena.errors import InputError
from posearena.files import atomic_folder
from posearena.formats import results
from posearena.formats.details import Detail
from posearena.formats.holdout import SPLIT_WORDS, as_validation, share_of, sibling_splits
from posearena.formats.model_labels import model_labels
from posearena.formats.origins import Origin, Place, WritePoses
from posearena.formats.picture_copies import copy_pictures
from posearena.formats.probe import Probe
from posearena.outputs import Output, require_new_folder
from posearena.progress import say
from posearena.structures import Annotations, Poses, Skeleton

LABELS_FIRST = "Labels belong here, and a command that takes both takes the labels first"


@dataclass(frozen=True)
class Layout:
    """How `data generate` lays a dataset out.

    The texts are templates of `split`, `scene`, `frame` (from 0), `number` (the frame from 1) and
    `count` (the picture from 1, over both splits).

    Attributes:
        write: Writes the training and the validation labels into a folder.
        pictures: The folder that the labels name the pictures from.
        picture: A picture's name there.
        sequence: The name of a clip, in a video dataset.
        labelled: The joints that the dataset labels, if they are fewer than its skeleton's.
    """

    name: str
    skeleton: Skeleton
    write: Callable[[Path, Annotations, Annotations], None]
    pictures: str = "images"
    picture: str = "{split}_{scene:06}_{frame:04}.jpg"
    image_id: str = "{count}"
    sequence: str = ""
    labelled: Skeleton | None = None


class Format:
    """One way of storing labels, results or both.

    A format of labels needs `name`, `suffixes` and `read_labels`. By default, it takes every file
    with one of those endings, finds a split in `SPLIT.ENDING`, and has COCO's list as its results.
    A format of results needs `name`, `holds_results` and `read_results`.

    Attributes:
        name: What `Annotations.format` says of its tables, and what `--format` calls it.
        editions: Other names that `read_labels` may give them.
        suffixes: The endings of its label files, in lower case and with the dot.
        split_files: Glob patterns for a split's file within a dataset's folder, in order.
        unsplit_files: The same for the one file of a folder that has no splits.
        takes_labels_as_results: Whether a second labeller's file can be scored against its own.
            Where results look like labels, it cannot.
        results_name: What to call the file or folder that `write_results` makes.
        holds: What `write_labels` keeps besides joints, or None if it writes no labels.
        pose_suffixes: The endings of `--out` that choose its `pose_writer`.
        wants_every_joint: Whether that takes a model's guess at a joint that it did not find.
        wants_hidden: Whether it takes a tracked body that has a box and no joints.
        streams: Whether it writes each picture's poses as they come, and not all at the end.
        counts_from: The number that it gives the first frame, and the first track.
        layouts: What `data generate --format` can write.
    """

    name: ClassVar[str]
    editions: ClassVar[tuple[str, ...]] = ()
    suffixes: ClassVar[tuple[str, ...]] = ()
    split_files: ClassVar[tuple[str, ...]] = ("{split}.*", "annotations/{split}.*")
    unsplit_files: ClassVar[tuple[str, ...]] = ()
    takes_labels_as_results: ClassVar[bool] = True
    results_name: ClassVar[str] = "results.json"
    holds: ClassVar[Detail | None] = None
    pose_suffixes: ClassVar[tuple[str, ...]] = ()
    wants_every_joint: ClassVar[bool] = False
    wants_hidden: ClassVar[bool] = False
    streams: ClassVar[bool] = False
    counts_from: ClassVar[int] = 0
    layouts: ClassVar[tuple[Layout, ...]] = ()

    def recognises(self, probe: Probe) -> bool:
        """Whether a file or folder holds such labels. Where endings are shared, look inside."""
        return probe.suffix in self.suffixes

    def has_splits(self, probe: Probe) -> bool:
        """Whether this file is its own, and stands for a dataset with splits as a YAML does."""
        return False

    @property
    def reads_labels(self) -> bool:
        return type(self).read_labels is not Format.read_labels

    def remark_on(self, probe: Probe) -> str | None:
        """What to say of a path in which no format finds labels, if it is nearly this one's."""
        return f"holds {self.name} results. {LABELS_FIRST}" if self.holds_results(probe) else None

    def read_labels(self, probe: Probe) -> Annotations:
        """The labels of what it recognises, in pixels from 0."""
        raise NotImplementedError

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """The `train` or `val` split of a dataset, or None if the folder has none of this kind."""

        def find(patterns: Sequence[str], word: str = "") -> list[Probe]:
            paths = (
                p for each in patterns for p in sorted(folder.path.glob(each.format(split=word)))
            )
            visible = (path for path in paths if not path.name.startswith("."))
            return list(filter(self.recognises, map(folder.at, dict.fromkeys(visible))))

        def named(split: str) -> list[Probe]:
            return [probe for word in SPLIT_WORDS[split] for probe in find(self.split_files, word)]

        if (train := named("train")) and not (named("val") or named("test")):
            return self.read_share(train[0], split)
        if own := named(split):
            return self.read_labels(own[0])
        if not self.unsplit_files or named("val"):
            return None
        if named("train") and (test := named("test")):
            return as_validation(self.read_labels(test[0]))
        if len(whole := find(self.unsplit_files)) > 1:
            one, other = (each.path for each in whole[:2])
            raise InputError(f"{one} and {other.name} both hold labels. Give the file to use")
        return self.read_share(whole[0], split) if whole else None

    def read_share(self, probe: Probe, split: str) -> Annotations:
        """A split of the one file that it recognises. A tenth of the pictures are held out.

        A file that is named as a split is that split, and the others are the files beside it.
        """
        files = {name: probe.at(path) for name, path in sibling_splits(probe.path).items()}
        files = {name: file for name, file in files.items() if self.recognises(file)}
        if files.keys() <= {"train"}:
            return share_of(self.read_labels(probe), split)
        if split in files:
            return self.read_labels(files[split])
        if split == "val":
            return as_validation(self.read_labels(files["test"]))
        raise InputError(
            f"{probe.path} is named as a held-out split, so it is not trained on, and there is no "
            "training split beside it. Rename it to have it split"
        )

    def require_libraries(self) -> None:
        """Stop if `write_dataset` needs an extra that is missing, before any work is done."""

    def write_labels(self, path: Path, labels: Annotations) -> None:
        """One file, which names the pictures where they are. The inverse of `read_labels`."""
        raise InputError(f"{path}: {self.name} labels are a folder, so leave out the ending")

    def write_dataset(self, folder: Path, splits: Mapping[str, Annotations]) -> None:
        """Labels and their pictures, into a new folder that can be moved.

        Args:
            splits: `train` and `val`, or `train` alone for labels that have no splits.
        """
        for split, labels in splits.items():
            copied = copy_pictures(labels, folder / "images" / split)
            self.write_labels(folder / f"{split}{self.suffixes[0]}", copied)

    def holds_results(self, probe: Probe) -> bool:
        """Whether these are its own results, which labels of any format can score."""
        return False

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        """The poses for each row of `truth.images`, on `truth.skeleton`."""
        return results.read_poses(path, truth)

    def write_results(self, path: Path, truth: Annotations, poses: Sequence[Poses]) -> None:
        """Write the results that go with its labels: a benchmark's submission, or COCO's list."""
        results.write_poses(path, truth, poses)

    def result_files(self, path: Path, truth: Annotations, tracked: bool) -> list[Output]:
        """The files that `write_results` makes there, each with how to know an earlier one."""
        return [(path, results.TRACKS if tracked else results.POSES)]

    @property
    def writes_poses(self) -> bool:
        """Whether `predict --format` takes it."""
        return self.holds is not None or type(self).pose_writer is not Format.pose_writer

    def pose_files(self, path: Path, origin: Origin) -> list[Output]:
        """What `pose_writer` would replace there. It may refuse `path`."""
        require_new_folder(path, f"{self.name} labels")
        return []

    @contextmanager
    def pose_writer(self, path: Path, origin: Origin) -> Iterator[WritePoses]:
        """What takes the poses of `predict` or `track`, one picture at a time and in order.

        Nothing is at `path` until the block has succeeded, unless the format `streams` and the
        origin is `online`. By default they become a dataset of labels, marked as a model's.
        """
        if origin.tracked and Detail.TRACKS not in (self.holds or Detail(0)):
            say(f"{self.name} labels cannot hold the track ids. A .csv or a .slp does")
        taken: list[tuple[Place, Poses]] = []
        yield lambda *picture: taken.append(picture)
        with atomic_folder(path) as folder:
            self.write_dataset(folder, {"train": model_labels(origin, taken)})
