"""DeepLabCut: `CollectedData` tables and projects as labels, and analysis tables as results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from posearena.errors import InputError
from posearena.formats import hdf5
from posearena.formats.base import Format
from posearena.formats.details import Detail
from posearena.formats.dlc import predictions, projects, reading, writing
from posearena.formats.dlc.tables import COORDS, columns_in
from posearena.formats.holdout import share_of
from posearena.formats.origins import Origin, WritePoses
from posearena.formats.probe import Probe
from posearena.outputs import Output
from posearena.structures import Annotations, Poses


class DeepLabCut(Format):
    name = "dlc"
    suffixes = (".csv", *hdf5.SUFFIXES)
    pose_suffixes = (".h5",)
    holds = Detail.SUPPLEMENT

    def recognises(self, probe: Probe) -> bool:
        return bool(probe.suffix) and (
            projects.is_config(probe.path) or bool(columns_in(probe.path))
        )

    def has_splits(self, probe: Probe) -> bool:
        path = probe.path
        return projects.is_config(path) and _are_splits(projects.labelled_folders(path.parent))

    def read_labels(self, probe: Probe) -> Annotations:
        path = probe.path
        if projects.is_config(path):
            if not (folders := projects.labelled_folders(path.parent)):
                raise InputError(f"{path}: no folder in {projects.LABELLED} beside it has labels")
            return reading.read_folders(folders)
        if self.holds_results(probe):
            raise InputError(
                f"{path}: it has likelihoods, so it holds a model's results. DeepLabCut keeps "
                f"labels in {projects.LABELLED}/VIDEO/{projects.COLLECTED}_SCORER.csv"
            )
        return reading.read_file(path)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """A share of the project, unless it has folders of labels named `train` and `val`."""
        if not (folders := projects.labelled_folders(folder.path)):
            return None
        if not _are_splits(folders):
            return share_of(reading.read_folders(folders), split)
        return reading.read_folders([f for f in folders if (f.name == "val") == (split == "val")])

    def read_share(self, probe: Probe, split: str) -> Annotations:
        project = probe.at(probe.path.parent)
        share = self.find_split(project, split) if projects.is_config(probe.path) else None
        return super().read_share(probe, split) if share is None else share

    def require_libraries(self) -> None:
        writing.require_h5()

    def write_dataset(self, folder: Path, splits: Mapping[str, Annotations]) -> None:
        writing.write_project(folder, splits)

    def holds_results(self, probe: Probe) -> bool:
        """Labels that were refined from a model's may keep its likelihoods."""
        if not probe.suffix or probe.path.name.startswith(projects.COLLECTED):
            return False
        return any(column[-1] == COORDS[-1] for column in columns_in(probe.path))

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        if self.holds_results(Probe(path)):
            return reading.read_analysis(path, truth)
        return super().read_results(path, truth)

    def pose_files(self, path: Path, origin: Origin) -> list[Output]:
        if path.suffix.lower() in hdf5.SUFFIXES:
            writing.require_h5()
        return [(path, predictions.ANALYSIS)]

    @contextmanager
    def pose_writer(self, path: Path, origin: Origin) -> Iterator[WritePoses]:
        with predictions.analysis_writer(path, origin) as write:
            yield write


def _are_splits(folders: list[Path]) -> bool:
    return {"train", "val"} <= {each.name for each in folders}
