"""`compare`: one plain process that has each model trained in a child job, then judges them."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from posearena.benchmarks.gallery import gallery
from posearena.benchmarks.report import write_report
from posearena.benchmarks.results import Comparison, Latency, ModelResult, differences, finding
from posearena.benchmarks.timing import measure_latency
from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats import read_results, read_split, results_name, write_results
from posearena.formats.images import read_listed_image
from posearena.inference import Estimator
from posearena.inference.annotated import predict_rows
from posearena.inference.hardware import describe, device_for
from posearena.metrics import Scores, score
from posearena.progress import say, with_progress
from posearena.structures import Annotations, Poses
from posearena.training.checkpoints import Checkpoint
from posearena.training.data import DataFolders, find_data
from posearena.training.folder import RunFolder, labels_hash
from posearena.training.recipes import Run, flatten, load_recipe

TIMED_IMAGES = 50


def demo(out: str | Path = "runs/demo", overrides: Mapping[str, Any] | None = None) -> Comparison:
    """`compare` on generated scenes. It needs no data, download or account."""
    return compare("demo", out, overrides=overrides)


def compare(
    recipe: str | Path,
    out: str | Path,
    data: DataFolders = None,
    overrides: Mapping[str, Any] | None = None,
) -> Comparison:
    """Train each model of the recipe, score and time them, and write the report into `out`.

    Run again, it goes on where it was. The arguments are those of `fit`.
    """
    out, runs = Path(out), load_recipe(recipe, overrides)
    datasets = {name: find_data(run.data, data, out) for name, run in runs.items()}
    folders = {name: RunFolder(out / name) for name in runs}
    # All are scored on the first model's validation split. Mistakes surface before any training.
    first = next(iter(runs))
    truth = read_split(datasets[first], "val")
    timed = [read_listed_image(truth, row) for row in truth.spread(TIMED_IMAGES)]
    hashes = {folder: labels_hash(read_split(folder, "train")) for folder in set(datasets.values())}
    for name, run in runs.items():
        folders[name].check(run, hashes[datasets[name]])

    for name, run in runs.items():
        if not folders[name].model.exists():
            _train_in_child(name, run, datasets[name], folders[name])

    modules = {name: Checkpoint.load(folder.model).module() for name, folder in folders.items()}
    device = device_for(runs[first].trainer.get("accelerator"))
    precision = runs[first].trainer.get("precision", "auto")
    estimators = {
        name: modules[name].to(device).estimator(run.data.input_size, precision)
        for name, run in runs.items()
    }
    poses = {name: _predict(name, estimators[name], truth, out) for name in runs}
    say("Timing")
    latencies = measure_latency(estimators, timed)
    scores = {name: score(truth, poses[name]) for name in runs}
    models = [
        _result(name, modules[name], folders[name], scores[name], latencies[name]) for name in runs
    ]
    comparison = Comparison(
        title=Path(recipe).stem,
        finding=finding(models),
        protocol=truth.protocol,
        generated=not data,
        images=len(truth.labelled_images),
        people=int(truth.people.posed.sum()),
        sigmas=dict(zip(truth.skeleton.joints, truth.skeleton.sigmas, strict=True)),
        hardware=f"{describe(device)}, {estimators[first].precision}",
        timed_images=len(timed),
        differences=differences(models),
        notes=list(dict.fromkeys(note for each in scores.values() for note in each.notes)),
        models=models,
    )
    write_report(out, comparison, gallery(truth, poses))
    return comparison


def _train_in_child(name: str, run: Run, dataset: Path, folder: RunFolder) -> None:
    """Lightning's DDP runs the command line again in each rank, so that must be a plain `fit`."""
    recipe = folder.path / "recipe.json"
    write_json(recipe, {"models": {name: run.plain()}}, indent=1)
    paths = [recipe.absolute(), f"--data={run.data.dataset}={dataset}", f"--out={folder.path}"]
    command = [sys.executable, "-m", "posearena", "fit", *map(str, paths)]
    if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
        raise InputError(f"training {name} failed; the same command goes on from there")


def _predict(name: str, estimator: Estimator, truth: Annotations, out: Path) -> list[Poses]:
    """The poses as read back from the model's result file, which is what other tools will score."""
    path = out / name / results_name(truth)
    found = predict_rows(estimator, truth, range(len(truth)))
    write_results(path, truth, list(with_progress(found, f"Predicting with {name}", len(truth))))
    return read_results(path, truth)


def _result(
    name: str, module: Any, folder: RunFolder, scores: Scores, latency: Latency
) -> ModelResult:
    record = folder.read()
    trained_on = {"hardware": record.hardware, "precision": record.precision}
    return ModelResult(
        name=name,
        paradigm=module.paradigm,
        metrics=scores.metrics,
        official=scores.official,
        table=scores.table,
        latency_ms=latency,
        parameters=int(np.sum([weights.numel() for weights in module.parameters()])),
        train_seconds=record.train_seconds,
        steps=record.steps,
        samples=record.samples,
        settings=dict(flatten(record.recipe)) | trained_on,
        history=record.history,
    )
