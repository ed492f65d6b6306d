"""`compare`: one plain process that has each model trained in a child job, then scores them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from posearena.benchmarks.analysis import analyse, scored_by
from posearena.benchmarks.bodies import Bodies
from posearena.benchmarks.lineup import Files, Lineup
from posearena.benchmarks.posting import post_all, save_facts
from posearena.benchmarks.results import TRUE_BOXES, Comparison, Entry, ModelResult
from posearena.benchmarks.tracks import tracked_from_poses
from posearena.commands.compare_outputs import claim_folder
from posearena.errors import InputError, checked_threshold
from posearena.formats import read_results
from posearena.formats.label_sets import LabelSets, set_paths
from posearena.formats.validation import Validation, results_in
from posearena.importing import uncollected
from posearena.leaderboard.board import is_generated
from posearena.leaderboard.facts import Facts
from posearena.memory import keep_freed_memory
from posearena.metrics import protocol_named, read_truth
from posearena.progress import say
from posearena.recipes.shipped import AUTO
from posearena.reporting import write_report
from posearena.reporting.advice import advice
from posearena.reporting.finding import finding
from posearena.structures import Annotations

if TYPE_CHECKING:
    from posearena.inference.detectors import DetectorSettings


def demo(
    out: Path | str = "runs/demo", overrides: Mapping[str, Any] | None = None, **options: Any
) -> Comparison:
    """`compare` on generated scenes. It needs no data, download or account."""
    return compare("demo", out, overrides=overrides, **options)


def compare(
    recipe: Path | str | None,
    out: Path | str,
    data: LabelSets | Mapping[str, LabelSets] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: Sequence[int] = (),
    sweep: Mapping[str, Iterable[Any]] | None = None,
    checkpoints: Files | None = None,
    results: Files | None = None,
    detector: "DetectorSettings | Path | str | None" = None,
    boxes: Path | str | None = None,
    refiner: Path | str | None = None,
    board: Path | str | None = None,
    scaling: Sequence[int] = (),
    wandb: bool = False,
    min_score: float | None = None,
    parallel: str = "auto",
    protocol: str | None = None,
    category: str | None = None,
) -> Comparison:
    """Train each model of the recipe, score and time them, and write the report into `out`.

    Run again, it goes on where it was.

    Args:
        recipe: As for `fit`. With nothing else to compare, None is `auto`.
        data, overrides, category: As for `fit`. When nothing is trained, a file of labels is scored
            whole, unless an entered run held a share of it out.
        seeds: Train each model once with each of these.
        sweep: Values for dotted keys. Each combination of them is entered as a model.
        checkpoints: Finished models to enter as well, by name.
        results: Any tool's result files to enter as well, by name.
        detector, boxes, refiner: As in `predict`, for every network that has none of its own.
        board: A leaderboard to post every entry to.
        scaling: Also measure each trained model's throughput on these numbers of devices.
        wandb: Also log the runs and the report to Weights & Biases.
        min_score: Count, draw and track every entry's poses from this score up, not from its own.
        parallel: With several devices, `jobs` trains a model on each at once, and `ddp` trains one
            model at a time on all. `auto` chooses.
        protocol: Score by this one, not by the truth's own, which the learning curves keep.
    """
    keep_freed_memory()
    out = Path(out)
    pipeline: dict[str, Any] = {"detector": detector} if detector else {}
    pipeline |= {key: str(path) for key, path in (("boxes", boxes), ("refiner", refiner)) if path}
    overrides = {**(overrides or {}), **({"data.category": category} if category else {})}

    if recipe == AUTO or (data and not (recipe or checkpoints or results)):
        with uncollected():
            from posearena.training.auto import chosen_recipe

        recipe = chosen_recipe(data, out, overrides, None)

    def lineup_of(settings: Mapping[str, Any]) -> Lineup:
        return Lineup.of(recipe, settings, seeds, checkpoints or {}, results or {}, pipeline)

    if sweep:
        with uncollected():
            from posearena.benchmarks.sweep import swept

    lineup = swept(lineup_of, recipe, overrides, sweep) if sweep else lineup_of(overrides)
    lineup = replace(lineup, min_score=checked_threshold(min_score), parallel=parallel)
    labels, truth_name = _truth(lineup, data, out, overrides.get("data.category"))
    truth = labels if protocol is None else scored_by(protocol, labels)
    if min(scaling, default=1) < 1 or (scaling and not lineup.runs):
        raise InputError("--scaling takes numbers of devices from 1, and needs a model to train")
    # Whatever can be wrong with the inputs surfaces before any training.
    claim_folder(out, lineup, truth)
    entries = [_from_file(name, path, truth, min_score) for name, path in lineup.results.items()]
    if board is not None:
        Path(board).mkdir(parents=True, exist_ok=True)
    bench = None
    if lineup.runs or lineup.checkpoints:
        with uncollected():
            from posearena.benchmarks.models import run_models

        models, bench = run_models(lineup, truth, data, out, wandb, scaling)
        entries = models + entries

    say("Analysing")
    comparison = analyse(_title(labels), truth, entries, bench)
    comparison = replace(comparison, sweep=lineup.sweep, published=lineup.published)
    comparison = replace(comparison, finding=finding(comparison), advice=advice(comparison, truth))
    found = {entry.result.name: entry.poses for entry in entries}
    bodies = Bodies.of(truth, found)
    write_report(out, comparison, labels, found, bodies)
    save_facts(out, lineup, comparison)
    if board is not None:
        post_all(Path(board), truth, truth_name, entries, comparison)
    if wandb:
        from posearena.training.loggers import log_comparison

        log_comparison(out, list(map(_row, comparison.models)), bodies.columns())
    return comparison


def _title(truth: Annotations) -> str:
    """The dataset's folder and, for a file of labels, that too."""
    if is_generated(truth):
        return "Generated scenes"
    path = Path(os.path.abspath(truth.inputs[0]))  # noqa: PTH100 (a link keeps its own name)
    if path.is_dir():
        return path.name
    folder = path.parent.parent if path.parent.name == "annotations" else path.parent
    return f"{folder.name}: {path.name}".removeprefix(": ")


def _row(model: ModelResult) -> dict[str, Any]:
    costs = {"latency_ms": model.median_ms.value, "train_seconds": model.train_seconds}
    return {"name": model.name, "paradigm": model.paradigm} | model.metrics | costs


def _truth(lineup: Lineup, data: Any, out: Path, category: str | None) -> tuple[Annotations, str]:
    """What all are scored on, and its name. With runs, it is the first one's validation split."""
    datasets = data.values() if isinstance(data, Mapping) else [data] if data else []
    given = [path for sets in datasets for path in set_paths(sets)]
    if lineup.runs:
        from posearena.training.jobs import last_split

        run = next(iter(lineup.jobs.values()))
        truth = last_split(run, data, out, "val")
        if not truth.people.posed.any():
            raise InputError(f"{truth.root}: the validation split has no labelled joints")
        if len(datasets) != 1:
            return truth, run.curriculum[-1].validated_on
    elif len(given) == 1:
        models = (path if path.is_dir() else path.parent for path in lineup.checkpoints.values())
        truth = read_truth(given[0], category, [*models, *lineup.results.values()])
    else:
        raise InputError("say what to score on, with one --data: a dataset or an annotation file")
    return truth, truth.inputs[0].resolve().name


def _from_file(name: str, path: Path, truth: Annotations, min_score: float | None) -> Entry:
    poses = list(read_results(path := results_in(path, truth), truth))
    result, steps = ModelResult(name, str(path)), None
    if (record := Validation.of(path.parent)) and record.results == path.name:
        steps = Facts.of(path).steps
        if record.true_boxes and not protocol_named(truth.protocol).single_person:
            result = replace(result, unranked=TRUE_BOXES)
    kept = poses
    if min_score is not None:
        result, kept = replace(result, min_score=min_score), [p.above(min_score) for p in poses]
    return Entry(result, poses, tracked=tracked_from_poses(truth, kept), steps=steps)
