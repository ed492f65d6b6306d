"""The entries that are networks: trained if need be, then run on the truth's images and timed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from posearena.benchmarks.entrants import Entrant
from posearena.benchmarks.footprint import is_countable
from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.results import Bench, Entry, ModelResult
from posearena.benchmarks.timing import BATCH_SIZE, Stopwatch
from posearena.benchmarks.variants import Variant
from posearena.checkpoints.loading import require_refiner, with_stages
from posearena.checkpoints.opening import count_parameters, open_model
from posearena.errors import InputError, naming
from posearena.formats import results_name
from posearena.formats.results import read_boxes
from posearena.inference import Estimator
from posearena.inference.hardware import describe
from posearena.networks.faster_rcnn import BoxRCNN
from posearena.progress import say
from posearena.structures import Annotations, Poses
from posearena.training.jobs import train_all
from posearena.training.scaling import devices_of, measure_scaling


def run_models(
    lineup: Lineup, truth: Annotations, data: Any, out: Path, wandb: bool, scaling: Sequence[int]
) -> tuple[list[Entry], Bench]:
    """Each network's entry. Its results are written into `out / name`."""
    stopwatch, variants = Stopwatch(truth), _rehearsed(lineup, truth, out)
    for run in lineup.jobs.values() if scaling else []:
        devices_of(run, max(scaling))  # Too few are refused before the training.
    train_all(lineup.jobs, data, out, wandb, lineup.checkpoints.values(), lineup.parallel)
    place = partial(lineup.place, out)
    entrants = {name: Entrant(each, place, lineup, truth) for name, each in variants.items()}

    say("Timing")
    timings = stopwatch.measure({name: (e.estimator, e.given) for name, e in entrants.items()})
    scaled = cache(lambda m: list(measure_scaling(lineup.jobs[m], out / m, data, out, scaling)))
    entries = []
    for name, entrant in entrants.items():
        poses, (latency, costs) = entrant.predict(out / name), timings[name]
        estimator, model = entrant.estimator, entrant.variant.model
        parameters = sum(map(count_parameters, estimator.networks))
        result = ModelResult(
            name,
            str(out / name / results_name(truth)),
            entrant.paradigm,
            ceiling=entrant.ceiling(poses),
            latency_ms=latency,
            costs=costs,
            parameters=parameters if is_countable(estimator) else None,
            scaling=scaled(model) if scaling and model in lineup.runs else [],
            setup=entrant.setup(),
            min_score=estimator.operating_threshold,
        )
        seeds = _each_seed(name, entrant.variant, poses, lineup, truth, out)
        entries.append(
            Entry(entrant.with_training(result), poses, seeds, entrant.track(out / name))
        )
    hardware = _hardware([entrant.estimator for entrant in entrants.values()])
    return entries, Bench(hardware, len(stopwatch.sample), BATCH_SIZE)


def _hardware(estimators: list[Estimator]) -> str:
    """The devices, and the precision if all have the same. Each `Setup` has its own."""
    devices = " and ".join(dict.fromkeys(describe(each.device) for each in estimators))
    first, *others = {each.precision for each in estimators}
    return devices if others else f"{devices}, {first}"


def _rehearsed(lineup: Lineup, truth: Annotations, out: Path) -> dict[str, Variant]:
    """The entries that find poses. Their mistakes surface here, and not after the training."""

    def stand_in(name: str, testing: dict[str, Any]) -> Estimator:
        if name not in lineup.runs:
            return open_model(lineup.place(out, name), testing, lineup.precision, "cpu").estimator
        planned = lineup.jobs[name].checkpoint(truth.skeleton).tested(testing)
        return planned.estimator(planned.module(trained=False))

    plain, posing = cache(lambda name: stand_in(name, {})), {}
    for name, variant in lineup.entries.items():
        with naming(name):
            if not (estimator := stand_in(variant.model, variant.testing)).finds_joints:
                continue
            estimator.skeleton.require_shared(truth.skeleton)
            if variant.boxes:
                read_boxes(Path(variant.boxes), truth)
            if variant.refiner:
                require_refiner(plain(variant.refiner), estimator)
            if detector := variant.detector:
                for source in lineup.runs.keys() & detector.sources:
                    if not isinstance(plain(source).network, BoxRCNN):
                        raise InputError(f"{source} is not a Faster or Mask R-CNN")
                if ready := [
                    lineup.place(out, s) for s in detector.sources if s not in lineup.runs
                ]:
                    with_stages(estimator, replace(detector, source=tuple(ready)), None)
        posing[name] = variant
    if not posing:
        raise InputError("these models find boxes alone, so there are no poses to compare")
    return posing


def _each_seed(
    name: str, variant: Variant, first: list[Poses], lineup: Lineup, truth: Annotations, out: Path
) -> dict[int, list[Poses]]:
    """The poses of each seed, if there are several. Later seeds are scored, and no more."""
    seeds = [run.seed for run in lineup.runs.get(variant.model, {}).values()]
    if len(seeds) < 2:
        return {}
    poses = {seeds[0]: first}
    for number, seed in enumerate(seeds[1:], 1):
        entrant = Entrant(variant, partial(lineup.place, out, seed=number), lineup, truth)
        poses[seed] = entrant.predict(out / f"{name}-seed{seed}")
    return poses
