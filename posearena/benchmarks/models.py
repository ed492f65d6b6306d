"""The entries that are networks: trained if need be, then run on the truth's images and timed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from posearena.benchmarks.entrants import Entrant
from posearena.benchmarks.footprint import is_countable
from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.results import TRUE_BOXES, Bench, Entry, ModelResult
from posearena.benchmarks.timing import BATCH_SIZE, Stopwatch
from posearena.benchmarks.tuning import estimators, tuned
from posearena.benchmarks.variants import Variant
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.opening import Opener, count_parameters
from posearena.errors import InputError, naming
from posearena.formats import results_name
from posearena.inference import Estimator
from posearena.inference.hardware import describe, device_for
from posearena.progress import say
from posearena.structures import Annotations, Poses
from posearena.training.folder import RunFolder
from posearena.training.jobs import last_split, train_all
from posearena.training.load import CpuMeter, sharing_cores
from posearena.training.scaling import devices_of, measure_scaling


def run_models(
    lineup: Lineup, truth: Annotations, data: Any, out: Path, wandb: bool, scaling: Sequence[int]
) -> tuple[list[Entry], Bench]:
    """Each network's entry. Its results are written into `out / name`."""
    stopwatch, variants = Stopwatch(truth), dict[str, Variant]()
    for run in lineup.jobs.values() if scaling else []:
        devices_of(run, max(scaling))  # Too few are refused before the training.
    place = partial(lineup.place, out)

    def check(planned: dict[str, Checkpoint]) -> None:
        """Enter every model with no weights, and keep the entries that find poses."""
        opener = Opener(lineup.precision, "cpu", {str(out / k): v for k, v in planned.items()})
        for name, variant in lineup.entries.items():
            with naming(name):
                if Entrant(variant, place, opener, truth).estimator.finds_joints:
                    variants[name] = variant
                if variant.tune:
                    estimators(variant, place, opener)
        if not variants:
            raise InputError("these models find boxes alone, so there are no poses to compare")

    train_all(lineup.jobs, data, out, wandb, lineup.checkpoints.values(), lineup.parallel, check)
    with sharing_cores():
        return _measured(variants, lineup, stopwatch, truth, data, out, scaling)


def _measured(
    variants: dict[str, Variant],
    lineup: Lineup,
    stopwatch: Stopwatch,
    truth: Annotations,
    data: Any,
    out: Path,
    scaling: Sequence[int],
) -> tuple[list[Entry], Bench]:
    place = partial(lineup.place, out)
    opener = Opener(lineup.precision, device_for(lineup.accelerator, lineup.devices))
    variants = variants | _tuned(variants, lineup, opener, truth, data, out)
    entrants = {name: Entrant(each, place, opener, truth) for name, each in variants.items()}
    for entrant in entrants.values():
        entrant.estimator.operate_at(lineup.min_score)

    say("Timing")
    meter = CpuMeter()
    timings = stopwatch.measure({name: (e.estimator, e.given) for name, e in entrants.items()})
    cpu_share = meter.share()
    scaled = cache(lambda m: list(measure_scaling(lineup.jobs[m], out / m, data, out, scaling)))
    entries = []
    for name, entrant in entrants.items():
        poses, (latency, costs, times) = entrant.predict(out / name), timings[name]
        estimator, model = entrant.estimator, entrant.variant.model
        counts = map(count_parameters, estimator.networks)
        result = ModelResult(
            name,
            str(out / name / results_name(truth)),
            entrant.paradigm,
            ceiling=entrant.ceiling(poses),
            latency_ms=latency,
            costs=costs,
            parameters=sum(counts) if is_countable(estimator) else None,
            scaling=scaled(model) if scaling and model in lineup.runs else [],
            setup=entrant.setup(),
            unranked=TRUE_BOXES if entrant.had_true_boxes() else None,
            min_score=estimator.operating_threshold,
            unflipped=entrant.unflipped(f"Predicting with {name}, unflipped", stopwatch),
        )
        seeds = _each_seed(name, entrant, poses, lineup, out)
        result = entrant.with_training(result)
        if seeds:
            result = replace(result, cpu_share=_mean_cpu_share(lineup.runs[model], out))
        entries.append(Entry(result, poses, seeds, entrant.track(out / name), times))
    hardware = _hardware([entrant.estimator for entrant in entrants.values()])
    return entries, Bench(hardware, len(stopwatch.sample), BATCH_SIZE, cpu_share)


def _tuned(
    variants: dict[str, Variant],
    lineup: Lineup,
    opener: Opener,
    truth: Annotations,
    data: Any,
    out: Path,
) -> dict[str, Variant]:
    """Those that ask for it. The variants of one model share a reading of its training labels."""
    place, told = partial(lineup.place, out), truth.images.anchors is not None
    training = cache(lambda model: last_split(lineup.jobs[model], data, out, "train"))
    return {
        name: tuned(each, estimators(each, place, opener), training(each.model), name, told)
        for name, each in variants.items()
        if each.tune
    }


def _hardware(estimators: list[Estimator]) -> str:
    """The devices, and the precision if all have the same. Each `Setup` has its own."""
    devices = " and ".join(dict.fromkeys(describe(each.device) for each in estimators))
    first, *others = {each.precision for each in estimators}
    return devices if others else f"{devices}, {first}"


def _mean_cpu_share(folders: Iterable[str], out: Path) -> float | None:
    shares = list(filter(None, (RunFolder(out / name).read().cpu_share for name in folders)))
    return fmean(shares) if shares else None


def _each_seed(
    name: str, entrant: Entrant, first: list[Poses], lineup: Lineup, out: Path
) -> dict[int, list[Poses]]:
    """The poses of each seed, if there are several. Later seeds are scored, and no more."""
    seeds = [run.seed for run in lineup.runs.get(entrant.variant.model, {}).values()]
    if len(seeds) < 2:
        return {}
    poses = {seeds[0]: first}
    for number, seed in enumerate(seeds[1:], 1):
        place = partial(lineup.place, out, seed=number)
        other = Entrant(entrant.variant, place, entrant.opener, entrant.truth)
        poses[seed] = other.predict(out / f"{name}-seed{seed}")
    return poses
