"""The entries that are networks: trained if need be, then run on the truth's images and timed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from posearena.benchmarks.ceiling import measure_ceiling
from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.results import Bench, Entry, ModelResult
from posearena.benchmarks.timing import BATCH_SIZE, Stopwatch
from posearena.benchmarks.tracks import trackers_for
from posearena.formats import read_results, results_name, write_results
from posearena.formats.jsonfiles import naming
from posearena.inference import Estimator
from posearena.inference.annotated import predict_rows
from posearena.inference.hardware import describe, device_for
from posearena.inference.tracked import track_table
from posearena.lightning_modules import PoseModule
from posearena.progress import say, with_progress
from posearena.structures import Annotations, Poses
from posearena.training.checkpoints import Checkpoint
from posearena.training.folder import RunFolder
from posearena.training.jobs import train_all
from posearena.training.recipes import flatten
from posearena.training.scaling import measure_scaling


def run_models(
    lineup: Lineup, truth: Annotations, data: Any, out: Path, wandb: bool, scaling: Sequence[int]
) -> tuple[list[Entry], Bench]:
    """Each run's and checkpoint's entry. Its results are written into `out / name`."""
    stopwatch = Stopwatch(truth)
    given = {name: _Model(path, lineup, truth) for name, path in lineup.checkpoints.items()}
    train_all(lineup.jobs, data, out, wandb)
    models = {name: _Model(out / name, lineup, truth) for name in lineup.runs} | given

    say("Timing")
    timings = stopwatch.measure({name: model.estimator for name, model in models.items()})
    entries = []
    for name, model in models.items():
        poses, (latency, costs) = model.predict(out / name), timings[name]
        result = ModelResult(
            name,
            str(out / name / results_name(truth)),
            model.module.paradigm,
            ceiling=measure_ceiling(model.module, truth, model.estimator.input_size, poses),
            latency_ms=latency,
            costs=costs,
            parameters=sum(weights.numel() for weights in model.module.parameters()),
        )
        if scaling and name in lineup.runs:
            counts = measure_scaling(lineup.jobs[name], out / name, data, out, scaling)
            result = replace(result, scaling=list(counts))
        seeds = _each_seed(name, poses, lineup, truth, out)
        entries.append(Entry(model.with_training(result), poses, seeds, model.track(out / name)))
    hardware = f"{describe(model.estimator.device)}, {model.estimator.precision}"
    return entries, Bench(hardware, len(stopwatch.sample), BATCH_SIZE)


def _each_seed(
    name: str, first: list[Poses], lineup: Lineup, truth: Annotations, out: Path
) -> dict[int, list[Poses]]:
    """The poses of each seed, if there are several. Later seeds are scored, and no more."""
    if len(runs := lineup.runs.get(name, {})) < 2:
        return {}
    later = [_Model(out / folder, lineup, truth).predict(out / folder) for folder in list(runs)[1:]]
    return {run.seed: poses for run, poses in zip(runs.values(), [first, *later], strict=True)}


class _Model:
    """A checkpoint, or the one in a run's folder, ready to predict on the truth's images."""

    def __init__(self, path: Path, lineup: Lineup, truth: Annotations) -> None:
        self.saved, self.truth = Checkpoint.load(path), truth
        with naming(path):
            self.saved.skeleton.require_shared(truth.skeleton)
        self.module: PoseModule = self.saved.module().to(device_for(lineup.accelerator))
        self.estimator: Estimator = self.module.estimator(self.saved.input_size, lineup.precision)
        folder = RunFolder(path if path.is_dir() else path.parent)
        recorded = path in (folder.path, folder.model) and (folder.path / "run.json").exists()
        self.record = folder.read() if recorded else None

    def predict(self, folder: Path) -> list[Poses]:
        found = predict_rows(self.estimator, self.truth, range(len(self.truth)))
        path = folder / results_name(self.truth)
        return self._filed(found, path, f"Predicting with {folder.name}")

    def track(self, folder: Path) -> dict[str, list[Poses]]:
        return {
            method: self._filed(
                track_table(self.estimator, self.truth, tracker),
                folder / f"{method}-{results_name(self.truth)}",
                f"Tracking with {folder.name} and {method}",
            )
            for method, tracker in trackers_for(self.truth).items()
        }

    def _filed(self, found: Iterable[Poses], path: Path, title: str) -> list[Poses]:
        """The poses as read back from their result file, which is what other tools will score."""
        write_results(path, self.truth, list(with_progress(found, title, len(self.truth))))
        return read_results(path, self.truth)

    def with_training(self, result: ModelResult) -> ModelResult:
        """Add how the model was trained. A checkpoint on its own tells only its trunk and size."""
        if (record := self.record) is None:
            known = {"trunk.name": self.saved.trunk.name, "data.input_size": self.saved.input_size}
            return replace(result, settings=known)
        where = {"hardware": record.hardware, "precision": record.precision}
        labels = {f"training labels of {name}": hash for name, hash in record.data_hashes.items()}
        return replace(
            result,
            train_seconds=record.train_seconds,
            steps=record.steps,
            samples=record.samples,
            settings=dict(flatten(record.recipe)) | where | labels,
            history=record.history,
        )
