"""A variant's key `tune`: its decoder's best settings, so that an ablation is given a fair try."""

from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path

import numpy as np

from posearena.benchmarks.sharing import groups, network_run
from posearena.benchmarks.variants import Variant
from posearena.checkpoints.opening import Opener
from posearena.formats.regions import heights
from posearena.gaps import without_gaps
from posearena.inference import Estimator
from posearena.inference.annotated import listed_images
from posearena.inference.inputs import Request
from posearena.inference.wrappers import tested
from posearena.metrics import protocol_named
from posearena.progress import with_progress
from posearena.structures import Annotations
from posearena.training.calibration import sample_of


def choices(variant: Variant) -> list[Variant]:
    """One for each combination of the values to try."""
    combinations = product(*variant.tune.values())
    return [variant.decoding(dict(zip(variant.tune, each, strict=True))) for each in combinations]


def estimators(variant: Variant, place: Callable[[str], str], opener: Opener) -> list[Estimator]:
    """The model alone, with no detector or refiner, under each of its `choices`."""
    model = opener.model(Path(place(variant.model)), variant.testing).estimator
    testings = (model.testing.changed(each.testing) for each in choices(variant))
    return [tested(model, testing) for testing in testings]


def tuned(
    variants: Mapping[str, Variant],
    place: Callable[[str], str],
    opener: Opener,
    training: Callable[[str], Annotations],
    told_heights: bool,
) -> dict[str, Variant]:
    """For each, the choice that scores most on a sample of training pictures; of equals, the first.

    Args:
        training: A model's training labels.
        told_heights: Whether validation tells a model how tall people are, as MPII's does.
    """
    tried = {name: estimators(each, place, opener) for name, each in variants.items()}
    runs = {name: network_run(Variant(v.model), tried[name][0]) for name, v in variants.items()}
    best = {}
    for names in groups(runs):
        sample = sample_of(training(variants[names[0]].model))
        # Without their refiners, two variants may be the same.
        distinct = {repr(each.testing): each for name in names for each in tried[name]}
        found = _scores([*distinct.values()], sample, told_heights, f"Tuning {', '.join(names)}")
        score_of = dict(zip(distinct, found, strict=True))
        for name in names:
            scores = [score_of[repr(each.testing)] for each in tried[name]]
            best[name] = choices(variants[name])[scores.index(max(scores))]
    return best


def _scores(
    tried: list[Estimator], sample: Annotations, told_heights: bool, title: str
) -> list[float]:
    def request(row: int, image: np.ndarray) -> Request:
        whole, people = Request(image), sample.people_in(row)
        if not (told_heights and people.posed.any()):
            return whole
        return whole._replace(look_at=np.append(whole.region, heights(people[people.posed]).mean()))

    (first, *others), rows = tried, range(len(sample))
    found = without_gaps(first.run_with(others, map(request, rows, listed_images(sample, rows))))
    poses = (
        [each.poses.converted(first.skeleton, sample.skeleton) for each in picture]
        for picture in with_progress(found, title, len(sample))
    )
    protocol = protocol_named(sample.protocol)
    return [protocol.headline_of(sample, own) for own in zip(*poses, strict=True)]
