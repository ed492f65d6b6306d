"""The entries that are networks: their poses, their time and what else is measured of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from posearena.benchmarks.entrants import Entrant
from posearena.benchmarks.footprint import is_countable
from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.predictions import (
    detections,
    enter,
    predict_seeds,
    sharing,
    train_variants,
)
from posearena.benchmarks.results import TRUE_BOXES, Bench, Entry, ModelResult, Unflipped
from posearena.benchmarks.timing import BATCH_SIZE, Stopwatch
from posearena.checkpoints.opening import count_parameters
from posearena.formats import results_name
from posearena.inference import Estimator
from posearena.inference.hardware import describe
from posearena.metrics import protocol_named
from posearena.progress import say
from posearena.structures import Annotations
from posearena.training.folder import RunFolder
from posearena.training.load import CpuMeter, sharing_cores
from posearena.training.scaling import devices_of, measure_scaling


def run_models(
    lineup: Lineup, truth: Annotations, data: Any, out: Path, wandb: bool, scaling: Sequence[int]
) -> tuple[list[Entry], Bench]:
    """Each network's entry. Its results are written into `out / name`."""
    stopwatch = Stopwatch(truth)
    for run in lineup.jobs.values() if scaling else []:
        devices_of(run, max(scaling))  # Too few are refused before the training.
    variants = train_variants(lineup, truth, data, out, wandb)
    with sharing_cores():
        entrants = enter(variants, lineup, truth, data, out)
        return _measured(entrants, lineup, stopwatch, data, out, scaling)


def _measured(
    entrants: dict[str, Entrant],
    lineup: Lineup,
    stopwatch: Stopwatch,
    data: Any,
    out: Path,
    scaling: Sequence[int],
) -> tuple[list[Entry], Bench]:
    say("Timing")
    meter = CpuMeter()
    timings = stopwatch.measure({name: (e.estimator, e.given) for name, e in entrants.items()})
    cpu_share = meter.share()
    seeds, unflipped = predict_seeds(entrants, lineup, out), dict[str, Unflipped]()
    for group in sharing(entrants):
        unflipped |= _unflipped(group, stopwatch)
    scaled = cache(lambda m: list(measure_scaling(lineup.jobs[m], out / m, data, out, scaling)))
    entries = []
    for name, entrant in entrants.items():
        latency, costs, times = timings[name]
        estimator, model = entrant.estimator, entrant.variant.model
        counts = map(count_parameters, estimator.networks)
        result = ModelResult(
            name,
            str(out / name / results_name(entrant.truth)),
            entrant.paradigm,
            ceiling=entrant.ceiling(),
            latency_ms=latency,
            costs=costs,
            parameters=sum(counts) if is_countable(estimator) else None,
            scaling=scaled(model) if scaling and model in lineup.runs else [],
            setup=entrant.setup(),
            unranked=TRUE_BOXES if entrant.had_true_boxes() else None,
            min_score=estimator.operating_threshold,
            unflipped=unflipped.get(name),
        )
        result = entrant.with_training(result)
        if seeds[name]:
            result = replace(result, cpu_share=_mean_cpu_share(lineup.runs[model], out))
        entries.append(Entry(result, entrant.poses, seeds[name], entrant.track(out / name), times))
    hardware = _hardware([entrant.estimator for entrant in entrants.values()])
    return entries, Bench(hardware, len(stopwatch.sample), BATCH_SIZE, cpu_share)


def _unflipped(group: dict[str, Entrant], stopwatch: Stopwatch) -> dict[str, Unflipped]:
    """The scores and latencies without the flip test, if this group has it."""
    if not (first := next(iter(group.values()))).estimator.testing.mirror:
        return {}
    plain, protocol = [e.unflipped() for e in group.values()], protocol_named(first.truth.protocol)
    found = detections(group, plain, "Predicting unflipped with")
    return {
        name: Unflipped(
            protocol.headline_of(first.truth, [each.poses for each in own]),
            stopwatch.median(estimator, first.given),
        )
        for name, estimator, own in zip(group, plain, found, strict=True)
    }


def _hardware(estimators: list[Estimator]) -> str:
    """The devices, and the precision if all have the same. Each `Setup` has its own."""
    devices = " and ".join(dict.fromkeys(describe(each.device) for each in estimators))
    first, *others = {each.precision for each in estimators}
    return devices if others else f"{devices}, {first}"


def _mean_cpu_share(folders: Iterable[str], out: Path) -> float | None:
    shares = list(filter(None, (RunFolder(out / name).read().cpu_share for name in folders)))
    return fmean(shares) if shares else None
