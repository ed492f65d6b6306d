"""SLEAP: projects and packages as labels, and predictions as results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from posearena.errors import InputError
from posearena.formats.base import Format
from posearena.formats.coco import Coco
from posearena.formats.details import Detail
from posearena.formats.holdout import SPLIT_WORDS, as_validation
from posearena.formats.origins import Origin, WritePoses
from posearena.formats.probe import Probe
from posearena.formats.sleap import analysis, predictions, reading, writing
from posearena.formats.sleap.project import PREDICTED, USER, count_points, sleap_io
from posearena.gaps import attempt
from posearena.outputs import Output
from posearena.structures import Annotations, Poses


class Sleap(Format):
    name = "sleap"
    suffixes = pose_suffixes = (".slp",)
    holds = Detail.BOXES | Detail.SUPPLEMENT | Detail.CATEGORIES | Detail.TRACKS | Detail.BACKGROUND

    def read_labels(self, probe: Probe) -> Annotations:
        return reading.read_labels(probe.path, probe.category)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """A file for each split, or the folder's one project. Predictions beside it are none."""
        files = sorted(filter(Path.is_file, folder.path.glob("[!.]*.slp")))
        # SLEAP's `training_config.json` is named like a split, and is no fault.
        if not files or isinstance(attempt(Coco().find_split, folder, split), Annotations):
            return None
        files = [path for path in files if count_points(path)[USER]] or files[:1]
        named = {
            name: [path for path in files if _stem(path) in words]
            for name, words in SPLIT_WORDS.items()
        }
        if not (named["train"] and (named["val"] or named["test"])):
            is_lone_val = files == named["val"]
            if is_lone_val and split == "train":
                return None
            whole = folder.at(_only(files))
            return self.read_labels(whole) if is_lone_val else self.read_share(whole, split)
        labels = self.read_labels(folder.at(_only(named[split] or named["test"])))
        return labels if named[split] else as_validation(labels)

    def require_libraries(self) -> None:
        sleap_io()

    def write_labels(self, path: Path, labels: Annotations) -> None:
        writing.write_labels(path, labels)

    def write_dataset(self, folder: Path, splits: Mapping[str, Annotations]) -> None:
        """Packages, since SLEAP looks for other pictures from where it was started."""
        for split, labels in splits.items():
            name = split if len(splits) > 1 else "labels"
            self.write_labels(folder / f"{name}{writing.PACKAGE_SUFFIX}", labels)

    def holds_results(self, probe: Probe) -> bool:
        if probe.suffix not in self.suffixes:
            return analysis.is_analysis(probe)
        counts = count_points(probe.path)
        return bool(counts[PREDICTED] or not counts[USER])

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        probe = Probe(path)
        if probe.suffix in self.suffixes:
            return reading.read_predictions(path, truth)
        if analysis.is_analysis(probe):
            return analysis.read_analysis(path, truth)
        return super().read_results(path, truth)

    def pose_files(self, path: Path, origin: Origin) -> list[Output]:
        self.require_libraries()
        return [(path, predictions.PREDICTIONS)]

    @contextmanager
    def pose_writer(self, path: Path, origin: Origin) -> Iterator[WritePoses]:
        with predictions.prediction_writer(path, origin) as write:
            yield write


def _stem(path: Path) -> str:
    return path.name.lower().removesuffix(".slp").removesuffix(".pkg")


def _only(files: list[Path]) -> Path:
    if files[1:]:
        raise InputError(f"{files[0]} and {files[1].name} both hold labels. Give the file to use")
    return files[0]
