"""Everything that decides what one model learns, as typed values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.model import Model, resolve
from posearena.datamodules import DataSettings
from posearena.errors import InputError, require_positive
from posearena.inference import Testing
from posearena.lightning_modules import Optimizer
from posearena.lightning_modules.budget import Budget
from posearena.lightning_modules.saving import SHARED_ARGUMENTS
from posearena.networks.trunks import Trunk
from posearena.settings import defaults, plain, settings_of
from posearena.structures import Skeleton

ENOUGH_FOR_BATCH_NORM = 8  # Crops on each device.
SELF_TRAINING = "self-training"  # The name of the stage that `Unlabelled` adds.


@dataclass(frozen=True)
class Relabel:
    """Have an earlier stage's model label joints that a dataset's training split never does.

    Args:
        teacher: That stage. By default, the one before.
        min_score: The lowest score of a joint that is kept.
        min_oks: How well the model's pose must match a person on the joints that both have.
    """

    dataset: str
    joints: tuple[str, ...]
    teacher: str | None = None
    min_score: float = 0.3
    min_oks: float = 0.4


@dataclass(frozen=True)
class Proposals:
    """Train a two-stage model on a detector's region proposals, in place of jittered true boxes.

    Args:
        source: A Faster or Mask R-CNN checkpoint or run folder, or an earlier model of the recipe.
        count: How many it makes in each image.
        min_overlap: The IoU with a person's box that a proposal must exceed.
        per_person: The most that are kept for each, drawn at random.
    """

    source: str
    count: int = 2000
    min_overlap: float = 0.5
    per_person: int = 32

    def __post_init__(self) -> None:
        if min(self.count, self.per_person) < 1 or not 0 <= self.min_overlap < 1:
            raise InputError("proposals need counts of 1 or more, and a min_overlap from 0 to 1")


@dataclass(frozen=True)
class Unlabelled:
    """End with a stage in which the model also learns from pictures that it has labelled itself.

    Args:
        source: A video, or a folder of pictures.
        share: Of the whole budget, for that stage. In minutes, it pays for the labelling too.
        weight: Of those pictures in the mixture, where the labelled ones together have 1.
        pictures: The most that are labelled.
    """

    source: str
    share: float = 0.65
    weight: float = 2.0
    pictures: int = 5000

    def __post_init__(self) -> None:
        require_positive(weight=self.weight, pictures=self.pictures)
        if not 0 < self.share < 1:
            raise InputError(f"unlabelled.share is between 0 and 1, unlike {self.share}")


@dataclass(frozen=True)
class Stage:
    """One step of a curriculum.

    Args:
        datasets: Each one's weight in the mixture. The first is also validated on.
        frozen: Parts of the network that do not learn, such as `trunk` or `trunk.body`.
        relabel: Done before this stage; its labels stay for the later ones.
        easy_first: Begin with the images that have the fewest people, and widen to all.
    """

    name: str
    datasets: dict[str, float]
    budget: Budget
    optimizer: Optimizer = field(default_factory=Optimizer)
    frozen: tuple[str, ...] = ()
    relabel: Relabel | None = None
    easy_first: bool = False

    def __post_init__(self) -> None:
        for name in self.name, *self.datasets:
            if not re.fullmatch(r"\w[\w-]*", name):
                raise InputError(f"{name!r}: name stages and datasets in letters, digits, _ and -")
        if not self.datasets or not all(0 < w < float("inf") for w in self.datasets.values()):
            raise InputError(f"stage {self.name} needs datasets, each with a weight above 0")

    @property
    def validated_on(self) -> str:
        return next(iter(self.datasets))


@dataclass(frozen=True)
class Run:
    """One model's training.

    Args:
        budget: The whole of it. Stages share it in proportion to their own budgets.
        stages: A curriculum. Without one, the model trains on `data.dataset`.
        testing: How the finished model predicts. The learning curve takes one plain pass.
        trainer: Arguments of Lightning's `Trainer`.
        init: A checkpoint to start from.
        save_seconds: How often the state is saved for resuming.
        proposals: The boxes that a two-stage model trains on.
    """

    model: Model
    budget: Budget
    trunk: Trunk = field(default_factory=Trunk)
    data: DataSettings = field(default_factory=DataSettings)
    optimizer: Optimizer = field(default_factory=Optimizer)
    stages: list[Stage] = field(default_factory=list)
    trainer: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    init: str | None = None
    save_seconds: float = 60.0
    proposals: Proposals | None = None
    testing: Testing = field(default_factory=Testing)
    unlabelled: Unlabelled | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**31:
            raise InputError(f"the seed must be from 0 to {2**31 - 1}")
        if (
            limits := {"max_epochs", "max_steps", "max_time", "min_epochs", "min_steps"}
            & self.trainer.keys()
        ):
            raise InputError(f"set a budget, which the schedule follows, not trainer.{min(limits)}")
        if not isinstance(self.trainer.get("sync_batchnorm"), bool | None):
            raise InputError("trainer.sync_batchnorm is true or false")
        if self.trainer.get("accumulate_grad_batches") == 0:
            raise InputError("trainer.accumulate_grad_batches must be at least 1")
        if self.unlabelled and SELF_TRAINING in (stage.name.lower() for stage in self.stages):
            raise InputError(f"with `unlabelled`, no stage may be named {SELF_TRAINING}")
        for number, stage in enumerate(self.stages):
            if not (relabel := stage.relabel):
                continue
            earlier = [other.name for other in self.stages[:number]]
            if not earlier or relabel.teacher not in [None, *earlier]:
                raise InputError(f"stage {stage.name} needs an earlier stage to relabel with")
            if relabel.dataset not in stage.datasets:
                raise InputError(f"stage {stage.name} relabels {relabel.dataset} but never uses it")

    @property
    def curriculum(self) -> list[Stage]:
        """The stages to train, each with its share of the whole budget."""
        stages = self.stages or [
            Stage("train", {self.data.dataset: 1}, self.budget, self.optimizer)
        ]
        total = sum(stage.budget.amount for stage in stages)
        shares = [stage.budget.amount / total for stage in stages]
        if self.unlabelled:
            shares = [*(s * (1 - self.unlabelled.share) for s in shares), self.unlabelled.share]
            last = replace(stages[-1], name=SELF_TRAINING, relabel=None, easy_first=False)
            stages = [*stages, last]
        return [
            replace(s, budget=self.budget.share(n)) for s, n in zip(stages, shares, strict=True)
        ]

    @property
    def final_testing(self) -> Testing:
        return self.data.trained_testing(self.testing)

    def teacher(self, number: int) -> str:
        """The stage whose model relabels data for the stage of this number, counted from 0."""
        settings = self.stages[number].relabel
        return (settings and settings.teacher) or self.stages[number - 1].name

    def trunk_to_train(self, weights_follow: bool) -> Trunk:
        """Pretrained weights are not fetched if others will be loaded over them."""
        trunk = replace(self.trunk, pretrained=False) if weights_follow else self.trunk
        # Random weights are not worth keeping frozen.
        return trunk if self.trunk.pretrained or self.init else replace(trunk, frozen_stride=0)

    def checkpoint(self, skeleton: Skeleton, category: str = "person") -> Checkpoint:
        """What this run will save, but with no weights."""
        skeleton, size = self.data.trained_skeleton(skeleton), self.data.input_size
        testing = self.final_testing
        return Checkpoint(self.model, self.trunk, skeleton, size, {}, testing, category=category)

    def syncs_batchnorm(self, devices: int) -> bool:
        """It makes devices wait for each other at every norm, so by default only a small share."""
        asked = self.trainer.get("sync_batchnorm")
        small = self.data.batch_size < ENOUGH_FOR_BATCH_NORM * devices
        return devices > 1 and (small if asked is None else asked)

    def plain(self) -> dict[str, Any]:
        """As JSON would hold it; also a valid recipe."""
        return plain(self)


def run_of(recipe: Mapping[str, Any]) -> Run:
    """Check one model's nested settings, and fill in every default.

    It imports nothing that they name, but from this package and its installed plugins.
    """
    run = settings_of(Run, recipe)
    cls, given = resolve(run.model)
    own = {
        key: value for key, value in defaults(cls).items() if key not in SHARED_ARGUMENTS
    } | given
    try:
        return replace(run, model=Model(run.model.class_path, plain(own)))
    except TypeError as error:
        # A checkpoint could not rebuild such an object without importing whatever it names.
        raise InputError(
            f"the settings of {run.model.class_path} must be plain values and dataclasses: {error}"
        ) from error
