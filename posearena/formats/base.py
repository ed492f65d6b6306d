"""The interface that every format of labels has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from posearena.formats import results
from posearena.formats.probe import Probe
from posearena.outputs import Output
from posearena.structures import Annotations, Poses, Skeleton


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


class Format(ABC):
    """One way of storing labels, with the results that go with them.

    A subclass needs `name`, `suffixes` and `read_labels`. By default, it takes every file with one
    of those endings, finds a split in `SPLIT.ENDING`, and has COCO's list as its results.

    Attributes:
        name: What `Annotations.format` says of its tables.
        editions: Other names that `read_labels` may give them.
        suffixes: The endings of its label files, in lower case and with the dot.
        split_files: Glob patterns for a split's file within a dataset's folder, in order.
        results_name: What to call the file or folder that `write_results` makes.
        layouts: What `data generate --format` can write.
    """

    name: ClassVar[str]
    editions: ClassVar[tuple[str, ...]] = ()
    suffixes: ClassVar[tuple[str, ...]]
    split_files: ClassVar[tuple[str, ...]] = ("{split}.*", "annotations/{split}.*")
    results_name: ClassVar[str] = "results.json"
    layouts: ClassVar[tuple[Layout, ...]] = ()

    def recognises(self, probe: Probe) -> bool:
        """Whether a file or folder holds such labels. Where endings are shared, look inside."""
        return probe.suffix in self.suffixes

    @abstractmethod
    def read_labels(self, probe: Probe) -> Annotations:
        """The labels of what it recognises, in pixels from 0."""

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """The `train` or `val` split of a dataset, or None if the folder has none of this kind."""
        for pattern in self.split_files:
            for path in sorted(folder.path.glob(pattern.format(split=split))):
                if self.recognises(probe := folder.at(path)):
                    return self.read_labels(probe)
        return None

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        """The poses for each row of `truth.images`, on `truth.skeleton`."""
        return results.read_poses(path, truth)

    def write_results(self, path: Path, truth: Annotations, poses: Sequence[Poses]) -> None:
        """The inverse of `read_results`."""
        results.write_poses(path, truth, poses)

    def result_files(self, path: Path, truth: Annotations, tracked: bool) -> list[Output]:
        """The files that `write_results` makes there, each with how to know an earlier one."""
        return [(path, results.POSES)]
