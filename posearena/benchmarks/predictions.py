"""From a lineup to each variant's poses: training, tuning, and running on the truth's images."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from posearena.benchmarks.entrants import Entrant
from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.results import seed_folder
from posearena.benchmarks.sharing import groups, network_run
from posearena.benchmarks.tuning import estimators, tuned
from posearena.benchmarks.variants import Variant
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.opening import Opener
from posearena.errors import InputError, naming
from posearena.inference import Detection, Estimator
from posearena.inference.annotated import detect_together
from posearena.inference.hardware import device_for
from posearena.progress import with_progress
from posearena.structures import Annotations, Poses
from posearena.training.jobs import last_split, train_all


def train_variants(
    lineup: Lineup, truth: Annotations, data: Any, out: Path, wandb: bool = False
) -> dict[str, Variant]:
    """Train what is unfinished, and return the entries that find poses."""
    place, variants = partial(lineup.place, out), dict[str, Variant]()

    def check(planned: dict[str, Checkpoint]) -> None:
        """Enter every model with no weights."""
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
    return variants


def enter(
    variants: dict[str, Variant], lineup: Lineup, truth: Annotations, data: Any, out: Path
) -> dict[str, Entrant]:
    """Each with its first seed's weights, and tuned if it asks for that."""
    place, told = partial(lineup.place, out), truth.images.anchors is not None
    opener = Opener(lineup.precision, device_for(lineup.accelerator, lineup.devices))
    training = cache(lambda model: last_split(lineup.jobs[model], data, out, "train"))
    asking = {name: each for name, each in variants.items() if each.tune}
    variants = variants | tuned(asking, place, opener, training, told)
    entrants = {name: Entrant(each, place, opener, truth) for name, each in variants.items()}
    for entrant in entrants.values():
        entrant.estimator.operate_at(lineup.min_score)
    return entrants


def predict_seeds(
    entrants: Mapping[str, Entrant], lineup: Lineup, out: Path
) -> dict[str, dict[int, list[Poses]]]:
    """Give the entrants their `poses`. Return each seed's, which is none if there is only one."""
    poses: dict[str, dict[int, list[Poses]]] = {name: {} for name in entrants}
    for group in sharing(entrants):
        seeds = lineup.seeds_of(next(iter(group.values())).variant.model)
        found = [_predict(group, out)]
        for number, seed in enumerate(seeds[1:], 1):
            place = partial(lineup.place, out, seed=number)
            later = {seed_folder(name, seed): each.at(place) for name, each in group.items()}
            found.append(_predict(later, out))
        if len(seeds) > 1:
            for name, own in zip(group, zip(*found, strict=True), strict=True):
                poses[name] = dict(zip(seeds, own, strict=True))
    return poses


def _predict(group: Mapping[str, Entrant], out: Path) -> list[list[Poses]]:
    found = detections(group, [each.estimator for each in group.values()], "Predicting with")
    for (name, entrant), own in zip(group.items(), found, strict=True):
        entrant.keep(own, out / name)
    return [entrant.poses for entrant in group.values()]


def sharing(entrants: Mapping[str, Entrant]) -> list[dict[str, Entrant]]:
    """Groups that can share the runs of a network."""
    runs = {name: network_run(each.variant, each.estimator) for name, each in entrants.items()}
    return [{name: entrants[name] for name in names} for names in groups(runs)]


def detections(
    group: Mapping[str, Entrant], estimators: Sequence[Estimator], title: str
) -> Iterator[Sequence[Detection]]:
    """What the estimators of one of those groups find in the truth's images, for each in turn."""
    first = next(iter(group.values()))
    stream = detect_together(estimators, first.truth, first.given)
    return zip(*with_progress(stream, f"{title} {', '.join(group)}", len(first.truth)), strict=True)
