"""What a comparison found: the content of `report.json`. Scores are in percent."""

from dataclasses import dataclass, field
from math import nan
from typing import TYPE_CHECKING, Any

from posearena.benchmarks.published import Published
from posearena.leaderboard.board import entry_name
from posearena.leaderboard.facts import STARVED as STARVED
from posearena.leaderboard.facts import TRUE_BOXES as TRUE_BOXES
from posearena.metrics.bootstrap import Estimate
from posearena.metrics.error_kinds import Loss
from posearena.metrics.slices import Band
from posearena.structures import Poses
from posearena.structures.poses import USUAL_THRESHOLD
from posearena.wording import plural

if TYPE_CHECKING:
    import numpy as np

    from posearena.training.callbacks import Point
    from posearena.training.scaling import Throughput

FORMAT_VERSION = 2
BUSY = 0.9  # With less of the processor time that it asks for, a process is on a busy machine.
# How the settings begin that only newer runs record.
FINGERPRINT, CORES = "hash of the training", "CPU cores"


@dataclass(frozen=True)
class Latency:
    """Mean milliseconds for one image, from pixels in memory to poses. The steps add up to it.

    `detect` is a detector's, or `TopDown`'s first look, and `refine` a refiner's. Else they are 0.
    """

    total: float = nan
    prepare: float = nan
    network: float = nan
    decode: float = nan
    detect: float = nan
    refine: float = nan


@dataclass(frozen=True)
class Costs:
    """What it takes to run a model, beyond its mean latency.

    Attributes:
        ms_by_people: The median latency on images with each number of labelled people.
        ms_per_person: The slope of a straight line through the timed images, if crowds vary.
        images_per_second: In batches.
        peak_bytes: Of tensors, weights included, for one image.
        flops: Of one image's convolutions and matrix products. A multiply-add is two.

    The last two are None with an exported network, whose operators cannot be watched.
    """

    p95_ms: float
    ms_by_people: dict[int, float]
    ms_per_person: Estimate | None
    images_per_second: float
    peak_bytes: int | None
    flops: float | None


@dataclass(frozen=True)
class Ceiling:
    """On a sample of `images`: the `decoder`'s score on perfect maps, and the `model`'s own."""

    images: int
    decoder: float
    model: float


@dataclass(frozen=True)
class Unflipped:
    """A model without the flip test, as it runs on video: its score, and its median latency."""

    score: float
    median_ms: float


@dataclass(frozen=True)
class Tracking:
    mota: Estimate
    metrics: dict[str, float]
    table: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Setup:
    """How a network was run.

    Attributes:
        model: The model or checkpoint, which several entries may share.
        testing: Its testing settings, where they ask for more than one plain pass.
        boxes: Where person boxes came from, if it had any: `detector`, `file` or `truth`.
        box_source: That detector or file.
        helper_seconds: The training of its detector and refiner, as far as it is recorded.
        runtime: The library, the device and the precision.
        detectors: The sources of its detector.
        arguments: The model, and then the options, with which `predict` runs it in the same way.
        tuned: The settings of its decoder that were chosen on training pictures.
        untaken: The steps that its trackers left out.
    """

    model: str
    testing: dict[str, Any]
    boxes: str | None
    box_source: str | None
    box_ap: float | None
    refiner: str | None
    helper_seconds: float
    runtime: str
    detectors: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    hardware: str = ""
    tuned: tuple[str, ...] = ()
    untaken: tuple[str, ...] = ()

    @property
    def untimed(self) -> bool:
        """Whether it was given boxes, whose making is not in its latency."""
        return self.boxes in ("file", "truth")


@dataclass(frozen=True)
class Counting:
    """The number of people found against the number there are, over all images.

    Attributes:
        confusion: Images by true count (rows) and found count. The last column holds all higher.
        squared_error: Its mean.
        exact: The percentage of images that were counted right.
    """

    confusion: list[list[int]]
    squared_error: float
    exact: float


@dataclass(frozen=True)
class ModelResult:
    """One entry. What cannot be known of it, such as a result file's latency, is None or NaN.

    Attributes:
        results: The file that was scored.
        score: The comparison's `metric`, with its interval. With several seeds, the first one's.
        seeds: That metric for each seed, if there are several.
        seed_spread: The standard deviation between seeds that is usual for such a model.
        unranked: Why it stands apart, if it does: `TRUE_BOXES` or `STARVED`.
        median_ms: The latency that it is ranked by, with its interval.
        cpu_share: How much of the processor time that its training asked for it got, up to 1.
        train_flops: Of its training's forward and backward passes.
        slices: That metric in each of the comparison's `bands`.
        tracking: By tracker.
        pareto: Whether no other is clearly faster or more accurate, and no worse in the other
            way. None if it is not ranked by both.
        scaling: Its throughput on each number of devices, if that was asked for.
        settings: Its recipe, under dotted keys.
        min_score: The lowest score of the poses that are counted, drawn and tracked.
        unflipped: If it had the flip test. With several seeds, the first one's.
    """

    name: str
    results: str
    paradigm: str | None = None
    score: Estimate = field(default_factory=Estimate)
    metrics: dict[str, float] = field(default_factory=dict)
    official: dict[str, float] = field(default_factory=dict)
    table: dict[str, float] = field(default_factory=dict)
    seeds: dict[int, float] = field(default_factory=dict)
    slices: dict[str, list[Estimate]] = field(default_factory=dict)
    errors: dict[str, Loss] = field(default_factory=dict)
    joint_accuracy: dict[str, float] = field(default_factory=dict)
    ceiling: Ceiling | None = None
    tracking: dict[str, Tracking] = field(default_factory=dict)
    latency_ms: Latency = Latency()
    costs: Costs | None = None
    pareto: bool | None = None
    parameters: int | None = None
    train_seconds: float | None = None
    steps: int | None = None
    samples: int | None = None
    scaling: list["Throughput"] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    history: list["Point"] = field(default_factory=list)
    setup: Setup | None = None
    counting: Counting | None = None
    min_score: float = USUAL_THRESHOLD
    seed_spread: float = 0.0
    unranked: str | None = None
    median_ms: Estimate = field(default_factory=Estimate)
    cpu_share: float | None = None
    train_flops: float | None = None
    unflipped: Unflipped | None = None

    @property
    def ranked(self) -> bool:
        return self.unranked is None

    @property
    def has_true_boxes(self) -> bool:
        return self.unranked == TRUE_BOXES

    @property
    def had_minutes(self) -> bool:
        """Whether its budget was time, so that a busy machine cost it steps."""
        return any(key.endswith("budget.minutes") and n for key, n in self.settings.items())

    @property
    def curves(self) -> dict[str, list["Point"]]:
        """`history`, by the dataset that a stage is validated on. Their scores do not compare."""
        curves: dict[str, list[Point]] = {}
        for point in self.history:
            listed = f"stages.{point.stage}.datasets."
            datasets = (key.removeprefix(listed) for key in self.settings if key.startswith(listed))
            curves.setdefault(next(datasets, ""), []).append(point)
        return curves

    def shares_weights_with(self, other: "ModelResult") -> bool:
        """Whether the two are the same trained networks, however they are run."""
        ours, theirs = (
            (m.setup.model, m.setup.refiner, m.setup.detectors) if m.setup else m.name
            for m in (self, other)
        )
        return ours == theirs

    @property
    def mean_score(self) -> float:
        """Over its seeds."""
        return sum(self.seeds.values()) / len(self.seeds) if self.seeds else self.score.value


@dataclass(frozen=True)
class Entry:
    """A model before it is scored: what is known of it, and its poses for each image.

    Attributes:
        seeds: The poses of each seed, if there are several. The first are `poses`.
        tracked: The poses of each tracker, on a video dataset.
        milliseconds: (I,) the latency on each timed image, if it was timed.
        steps: Of the training behind a result file, if its run's record lies beside it.
    """

    result: ModelResult
    poses: list[Poses]
    seeds: dict[int, list[Poses]] = field(default_factory=dict)
    tracked: dict[str, list[Poses]] = field(default_factory=dict)
    milliseconds: "np.ndarray | None" = None
    steps: int | None = None

    def submissions(self) -> dict[str, list[Poses]]:
        """What goes onto a leaderboard: each tracker's poses, else each seed's, else the only."""
        name = entry_name(self.result.name, self.result.has_true_boxes)
        tracked = {with_tracker(name, tracker): poses for tracker, poses in self.tracked.items()}
        seeds = {f"{name}, seed {seed}": poses for seed, poses in self.seeds.items()}
        return tracked or seeds or {name: self.poses}


def with_tracker(model: str, tracker: str) -> str:
    return f"{model} + {tracker}"


@dataclass(frozen=True)
class Gap:
    """How far the `leader` is ahead of the `rival`, on the same images.

    Attributes:
        points: Of a score, or milliseconds. The interval allows for luck in training or timing,
            and for the number of pairs.
        clear: Whether that interval is above 0.
    """

    leader: str
    rival: str
    points: Estimate
    clear: bool


@dataclass(frozen=True)
class Bench:
    """Where the models were timed, on how many `images`, and in batches of what size.

    `cpu_share` is how much of the processor time that timing asked for it got, if that is known.
    """

    hardware: str
    images: int
    batch_size: int
    cpu_share: float | None = None

    @property
    def busy(self) -> bool:
        return (self.cpu_share or 1) < BUSY


@dataclass(frozen=True)
class Example:
    """A row of the truth's images, and each model's mean similarity there, from 0 to 1."""

    row: int
    file: str
    people: int
    similarity: dict[str, float]


@dataclass(frozen=True)
class Choice:
    """The model to use for these `goals`, and the `command` that runs it on a `VIDEO`."""

    goals: list[str]
    model: str
    reason: str
    command: str | None


@dataclass(frozen=True)
class Change:
    """Something to try next.

    Attributes:
        points: What the evidence puts at stake. It orders the changes, and is no forecast.
        options: Those of `compare` or `fit` that make the change, if any do.
        kind: The kind of error to look at.
    """

    action: str
    evidence: str
    points: float
    options: str | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Advice:
    choices: list[Choice] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)


@dataclass(frozen=True)
class Comparison:
    """Models that were scored on the same images, and timed on the same machine.

    Attributes:
        title: The dataset's name.
        metric: The key in `metrics` that models are ranked by: its protocol's headline.
        generated: Whether the data is generated scenes.
        resampled: What the intervals resample: `image`, `sequence` or `segment`, so many `units`.
        gaps: Between every two `contenders`, the best first. Several seeds are averaged.
        latency_gaps: Between every two whose whole pipeline was timed, the fastest first.
        tracking_gaps: In MOTA: between the best two, and then between each model's trackers.
        differences: Each setting that not all models share, with every model's value.
        examples: Images from few people to many, chosen without a look at any result.
        disputed: The images on which the models differ most.
        category: What one of the bodies is called.
        sweep: The values of each setting that was swept.
        published: Papers' figures, which were not measured here.
    """

    title: str
    protocol: str
    metric: str
    generated: bool
    images: int
    people: int
    resampled: str
    units: int
    sigmas: dict[str, float]
    bench: Bench | None
    models: list[ModelResult]
    gaps: list[Gap]
    tracking_gaps: list[Gap]
    bands: dict[str, list[Band]]
    differences: dict[str, dict[str, Any]]
    examples: list[Example]
    disputed: list[Example]
    notes: list[str]
    finding: str = ""
    category: str = "person"
    sweep: dict[str, list[Any]] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION
    latency_gaps: list[Gap] = field(default_factory=list)
    advice: Advice = field(default_factory=Advice)
    published: list[Published] = field(default_factory=list)

    @property
    def contenders(self) -> list[ModelResult]:
        return contenders(self.models)

    @property
    def most_accurate(self) -> list[ModelResult]:
        """The contender with the highest score, and then those that it does not clearly beat."""
        return _tied(self.contenders, self.gaps)

    @property
    def fastest(self) -> list[ModelResult]:
        """Likewise by latency. It is empty if no contender's whole pipeline was timed."""
        return _tied([m for m in self.contenders if m.pareto is not None], self.latency_gaps)

    def worded(self, template: str) -> str:
        """With the bodies' own name for `{noun}`, `{nouns}` and `{Nouns}`."""
        nouns = plural(self.category)
        return template.format(noun=self.category, nouns=nouns, Nouns=nouns[0].upper() + nouns[1:])


def contenders(models: list[ModelResult]) -> list[ModelResult]:
    """The ranked entries. If there are none, those on the true boxes, whose terms are equal."""
    return [model for model in models if model.ranked] or [m for m in models if m.has_true_boxes]


def _tied(models: list[ModelResult], gaps: list[Gap]) -> list[ModelResult]:
    if not gaps:
        return models
    named, best = {model.name: model for model in models}, gaps[0].leader
    return [named[best], *(named[g.rival] for g in gaps if g.leader == best and not g.clear)]


def seed_folder(name: str, seed: int) -> str:
    """Where an entry's later seed is. The first keeps `name`, so that seeds can be added later."""
    return f"{name}-seed{seed}"
