"""What a comparison found: the content of `report.json`. Scores are in percent."""

from dataclasses import dataclass, field
from math import nan
from typing import TYPE_CHECKING, Any

from posearena.leaderboard.board import entry_name
from posearena.metrics.bootstrap import Estimate
from posearena.metrics.error_kinds import Loss
from posearena.metrics.slices import Band
from posearena.structures import Poses
from posearena.structures.names import plural
from posearena.structures.poses import USUAL_THRESHOLD

if TYPE_CHECKING:
    from posearena.training.callbacks import Point
    from posearena.training.scaling import Throughput

FORMAT_VERSION = 1
# How the settings begin that only newer runs record.
FINGERPRINT, CORES = "hash of the training", "CPU cores"


@dataclass(frozen=True)
class Latency:
    """Mean milliseconds for one image, from pixels in memory to poses. The steps add up to it.

    `detect` and `refine` are those of a separate detector and refiner, and 0 without one.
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

    median_ms: float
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
class Tracking:
    mota: Estimate
    metrics: dict[str, float]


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
    """

    model: str
    testing: dict[str, Any]
    boxes: str | None
    box_source: str | None
    box_ap: float | None
    refiner: str | None
    helper_seconds: float
    runtime: str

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
        slices: That metric in each of the comparison's `bands`.
        tracking: By tracker.
        pareto: Whether no other model is both as fast and as accurate, and better in one.
        scaling: Its throughput on each number of devices, if that was asked for.
        settings: Its recipe, under dotted keys.
        min_score: The lowest score of the poses that are counted, drawn and tracked.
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

    @property
    def has_true_boxes(self) -> bool:
        return self.setup is not None and self.setup.boxes == "truth"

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
    """

    result: ModelResult
    poses: list[Poses]
    seeds: dict[int, list[Poses]] = field(default_factory=dict)
    tracked: dict[str, list[Poses]] = field(default_factory=dict)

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
    """How far the `leader` is above the `rival`, on the same images."""

    leader: str
    rival: str
    points: Estimate

    @property
    def clear(self) -> bool:
        """Whether the interval is above 0, as it is printed."""
        return round(self.points.low, 1) > 0


@dataclass(frozen=True)
class Bench:
    """Where the models were timed, on how many `images`, and in batches of what size."""

    hardware: str
    images: int
    batch_size: int


@dataclass(frozen=True)
class Example:
    """A row of the truth's images, and each model's mean similarity there, from 0 to 1."""

    row: int
    file: str
    people: int
    similarity: dict[str, float]


@dataclass(frozen=True)
class Comparison:
    """Models that were scored on the same images, and timed on the same machine.

    Attributes:
        metric: The key in `metrics` that models are ranked by: its protocol's headline.
        generated: Whether the data is generated scenes.
        resampled: What the intervals resample: `image` or `sequence`. There are so many `units`.
        gaps: Between every two models, the best first. Several seeds are averaged.
        tracking_gaps: In MOTA: between the best two, and then between each model's trackers.
        differences: Each setting that not all models share, with every model's value.
        examples: Images from few people to many, chosen without a look at any result.
        disputed: The images on which the models differ most.
        category: What one of the bodies is called.
        sweep: The values of each setting that was swept.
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

    def worded(self, template: str) -> str:
        """With the bodies' own name for `{noun}`, `{nouns}` and `{Nouns}`."""
        nouns = plural(self.category)
        return template.format(noun=self.category, nouns=nouns, Nouns=nouns[0].upper() + nouns[1:])
