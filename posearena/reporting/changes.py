"""The changes most likely to raise a model's score, each with its evidence from this run.

Every rule puts a number of points at stake, which only orders them: it is what the run shows to be
lost that way, not a promise of what the change gains.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from posearena.benchmarks.results import Change, Comparison, ModelResult
from posearena.leaderboard.pages import figure
from posearena.leaderboard.sections import metric_label
from posearena.structures import Annotations
from posearena.structures.boxes import long_and_short

MOST_CHANGES = 2
LEAST_POINTS = 1.0
SMALL_BODY = 64  # Input pixels: 16 cells of a map of stride 4.
_WANTED_BODY = 96
_SIZE_STEP = 32
_LARGE_SHARE = 0.15  # Of all that is lost.
_RISE = 2.0  # Points. The curves are scored on few pictures, so less may be noise.


@dataclass(frozen=True)
class _Run:
    comparison: Comparison
    model: ModelResult
    truth: Annotations

    @property
    def metric(self) -> str:
        return metric_label(self.comparison.metric)

    @property
    def lost(self) -> float:
        return 100 - self.model.score.value

    def may_be_labels(self, kind: str) -> bool:
        """Whether an error costs enough to look for its cause in the labels."""
        return not self.comparison.generated and self.cost(kind) >= _LARGE_SHARE * self.lost

    def cost(self, *kinds: str) -> float:
        return sum(self.model.errors[kind].cost for kind in kinds if kind in self.model.errors)

    def share(self, *kinds: str) -> str:
        """Such as `14.9 of the 61.0 AP that gpn loses`."""
        whole = f"{figure(self.lost)} {self.metric}"
        return f"{figure(self.cost(*kinds))} of the {whole} that {self.model.name} loses"


def likely_changes(comparison: Comparison, model: ModelResult, truth: Annotations) -> list[Change]:
    """Up to `MOST_CHANGES`, the most at stake first."""
    run = _Run(comparison, model, truth)
    found = [change for rule in _RULES if (change := rule(run)) and change.points >= LEAST_POINTS]
    return sorted(found, key=lambda change: -change.points)[:MOST_CHANGES]


def _train_longer(run: _Run) -> Change | None:
    model = run.model
    stage = model.history[-1].stage if model.history else None
    curve = [(p.step, p.ap) for p in model.history if p.stage == stage and p.ap is not None]
    if len(curve) < 3:
        return None
    steps, scores = np.transpose(curve)
    begun = max((p.step for p in model.history if p.stage != stage), default=0)
    halfway = float(np.interp((begun + steps[-1]) / 2, steps, scores))
    if (rise := scores[-1] - halfway) < _RISE or scores[-1] < scores.max() - _RISE / 2:
        return None
    budgets = (
        (unit, model.settings.get(f"budget.{unit}")) for unit in ("minutes", "steps", "epochs")
    )
    options = next((f"--{unit} {2 * amount:g}" for unit, amount in budgets if amount), None)
    return Change(
        "Train for longer",
        f"The learning curve of {model.name} is still rising: from {figure(halfway)} to "
        f"{figure(scores[-1])} {run.metric} over the second half of its training.",
        float(rise),
        options,
    )


def _larger_input(run: _Run) -> Change | None:
    model, truth = run.model, run.truth
    trained = model.settings.get("data.input_size")
    size = (model.setup and model.setup.testing.get("input_size")) or trained
    people = truth.people[truth.people.posed]
    sides = truth.images.sizes[people.image].max(axis=1)
    # A model that is given boxes or regions scales each body for itself.
    if not size or not sides.all() or truth.images.regions is not None or model.paradigm is None:
        return None
    if (model.setup and model.setup.boxes) or model.settings.get("data.augmentation.person_height"):
        return None
    lengths = np.maximum(long_and_short(people.spans)[0], np.sqrt(people.areas))
    length = float(np.median(lengths * size / sides))
    wanted = min(size * _WANTED_BODY / length, 2 * size, float(np.median(sides)))
    wanted = _SIZE_STEP * round(wanted / _SIZE_STEP)
    if length >= SMALL_BODY or wanted < 1.2 * size:
        return None
    imprecise = "jitter", "missed_joints", "missed_people"
    return Change(
        "Use a larger input",
        run.comparison.worded("The median {noun}")
        + f" is only {length:.0f} px long at the input size of {size}. Jitter and missed joints or "
        f"{truth.nouns} cost {run.share(*imprecise)}.",
        run.cost(*imprecise) * (1 - size / wanted),
        f"--data.input_size {wanted}",
    )


def _check_sides(run: _Run) -> Change | None:
    if not run.may_be_labels("inversions"):
        return None
    count = run.model.errors["inversions"].count
    return Change(
        "Check that left and right are labelled one way",
        f"Left/right inversions, at {count:,} joints, cost {run.share('inversions')}. Look for "
        f"{run.truth.nouns} that are seen from an unusual side, or labelled by the picture's left "
        "and not their own. They need more labels, or corrected ones.",
        run.cost("inversions"),
        kind="inversions",
    )


def _check_false(run: _Run) -> Change | None:
    if not run.may_be_labels("false_people"):
        return None
    nouns = run.truth.nouns
    return Change(
        f"Look for {nouns} that have no label",
        f"Poses that match no label cost {run.share('false_people')}. If they are real {nouns}, "
        "label them; if not, add pictures of what they are, as background.",
        run.cost("false_people"),
        kind="false_people",
    )


def _label_crowds(run: _Run) -> Change | None:
    bands = run.comparison.bands.get("overlap", [])
    scores = run.model.slices.get("overlap", [])
    if len(scores) < 2 or not scores[0].low > scores[-1].high:
        return None
    (apart, *_, crowded), nouns = scores, run.truth.nouns
    return Change(
        f"Label more {nouns} that overlap",
        f"{run.model.name} scores {figure(crowded.value)} {run.metric} on the {bands[-1].people:,} "
        f"{nouns} that overlap another most, and {figure(apart.value)} on those that stand apart. "
        "`posearena data suggest` finds such frames.",
        (apart.value - crowded.value) * bands[-1].people / sum(band.people for band in bands),
    )


def _pretrained_trunk(run: _Run) -> Change | None:
    settings = run.model.settings
    from_scratch = settings.get("trunk.pretrained") is False and not settings.get("init")
    if not from_scratch or run.comparison.generated:
        return None
    return Change(
        "Start from a pretrained trunk",
        f"The trunk (backbone) of {run.model.name} began with random weights, and it misses "
        f"{run.truth.nouns} or their joints for {run.share('missed_joints', 'missed_people')}.",
        run.cost("missed_joints", "missed_people"),
        "--trunk.name resnet18.tv_in1k --trunk.pretrained true",
    )


_RULES: list[Callable[[_Run], Change | None]] = [
    _train_longer,
    _larger_input,
    _check_sides,
    _check_false,
    _label_crowds,
    _pretrained_trunk,
]
