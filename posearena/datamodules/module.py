"""The one LightningDataModule. Readers hide the file format, so it serves every dataset."""

import gc
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import cv2
from lightning import LightningDataModule
from lightning.fabric.utilities import suggested_max_num_workers
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from posearena.datamodules.cache import START_METHOD
from posearena.datamodules.crops import Augmentation, Crops, Draw
from posearena.datamodules.order import ECHO_SPAN, Batches, Stream, widening
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.formats.label_sets import LabelSets, read_sets
from posearena.inference.inputs import MAX_INPUT_SIZE, SIZE_MULTIPLE
from posearena.inference.testing import Testing
from posearena.structures import Annotations, Skeleton
from posearena.targets import Batch

GENERATED = "generated"
ENDLESS = 2**40  # Batches
MAX_WORKERS = 16
MAX_ECHOES = 64


@dataclass(frozen=True)
class DataSettings:
    """What a model is trained on.

    Args:
        dataset: The name under which `--data NAME=DIR` gives the folder. `generated` needs none.
        input_size: An image's longer side is scaled to this many pixels for prediction.
        crop_size: The side of the training crops, which are cut at about that scale.
        batch_size: Over all devices together.
        workers: Loader processes for each device. By default, the cores that are spare.
        curve_images: How many validation images are scored during training.
        scenes: What is generated, when no folder is given.
        cache_gigabytes: The most that each device's loader keeps of decoded pictures.
        category: The one kind of body to learn, where the labels have several.
        echoes: How often each crop is trained on. On a CPU, a frozen ViT then sees it only once.
    """

    dataset: str = GENERATED
    input_size: int = 512
    crop_size: int = 256
    batch_size: int = 16
    workers: int | None = None
    curve_images: int = 100
    augmentation: Augmentation = field(default_factory=Augmentation)
    scenes: Scenes = field(default_factory=Scenes)
    cache_gigabytes: float = 2.0
    category: str | None = None
    echoes: int = 1

    def __post_init__(self) -> None:
        for name, size in ("input_size", self.input_size), ("crop_size", self.crop_size):
            if size % SIZE_MULTIPLE or not 2 * SIZE_MULTIPLE <= size <= MAX_INPUT_SIZE:
                raise InputError(f"data.{name} is a multiple of 32 from 64 to {MAX_INPUT_SIZE}")
        if min(self.batch_size, self.curve_images) < 1:
            raise InputError("data.batch_size and data.curve_images must be at least 1")
        if not 1 <= self.echoes <= MAX_ECHOES:
            raise InputError(f"data.echoes is from 1 to {MAX_ECHOES}")
        if self.workers is not None and self.workers < 0:
            raise InputError("data.workers must not be negative")
        if not 0 <= self.cache_gigabytes < math.inf:
            raise InputError("data.cache_gigabytes must be 0 or more")

    def settled(self, datasets: Iterable[Annotations]) -> Self:
        """With what depends on the labels decided."""
        return replace(self, augmentation=self.augmentation.settled(datasets))

    def trained_skeleton(self, skeleton: Skeleton) -> Skeleton:
        """What a checkpoint stores. If training mirrors it, a flip test may too."""
        return skeleton.mirrored_anyway() if self.augmentation.mirror else skeleton

    def trained_testing(self, testing: Testing = Testing()) -> Testing:
        """A network that never saw a mirrored picture gets a flip test only if that is asked."""
        if testing.mirror is None and self.augmentation.mirror is False:
            return replace(testing, mirror=False)
        return testing


def scene_crops(labels: Annotations, settings: DataSettings) -> Crops:
    """Square crops with everyone in them, at about the scale at which images are tested."""
    size = settings.crop_size, settings.crop_size
    return Crops(labels, size, settings.input_size, settings.augmentation)


class Source(NamedTuple):
    """A training split, and its weight in a mixture."""

    labels: Annotations
    weight: float = 1.0


class Mixture(Dataset[Batch]):
    def __init__(self, parts: Sequence[Crops]) -> None:
        self.parts = parts

    def __getitem__(self, draws: Sequence[Draw]) -> Batch:
        return Batch.collate([self.parts[draw.source][draw] for draw in draws])


def _start_worker(worker: int) -> None:
    cv2.setNumThreads(0)  # Or each worker would start a thread for every core.
    gc.freeze()  # A collection writes to every object, and so would copy the parent's whole heap.


class PoseDataModule(LightningDataModule):
    """Crops from a mixture of datasets, on the union of their skeletons, and validation images.

    Attributes:
        category: What the bodies of the first source are called.
        val: The validation split, which a Trainer's `validate`, `test` and `predict` take whole.
        curve: Those of its images that are scored during training.
        pace: The share of the budget that is spent at a step. If it is set, whoever set it stops
            the training, and there is one endless epoch.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        val: Annotations,
        settings: DataSettings = DataSettings(),
        seed: int = 0,
        easy_first: bool = False,
    ) -> None:
        super().__init__()
        self.settings = settings.settled(source.labels for source in sources)
        self.seed, self.easy_first = seed, easy_first
        self.skeleton = Skeleton.union([source.labels.skeleton for source in sources])
        self.category = sources[0].labels.noun
        self.sources = [Source(labels.converted(self.skeleton), w) for labels, w in sources]
        self.cut_with(scene_crops)
        self.val, self.curve = val, val.subset(val.spread(settings.curve_images))
        self.pace: Callable[[int], float] | None = None

    @classmethod
    def from_folder(
        cls, folder: LabelSets, settings: DataSettings = DataSettings(), seed: int = 0
    ) -> "PoseDataModule":
        """One dataset, as `--data` takes it: a folder, a file of labels, or a list of those."""
        train, val = (read_sets(folder, split, settings.category) for split in ("train", "val"))
        return cls([Source(train)], val, settings, seed)

    def cut_with(self, crops: Callable[[Annotations, DataSettings], Crops]) -> None:
        """Take each source's crops as a module wants them."""
        parts = [crops(source.labels, self.settings) for source in self.sources]
        weights = [source.weight for source in self.sources]
        images, crowding = [part.images for part in parts], [part.crowding for part in parts]
        self.mixture = Mixture(parts)
        self.stream = Stream(images, crowding, weights, self.seed, self.settings.echoes)

    @property
    def batch_size(self) -> int:
        """That of `settings`, under the name that Lightning's `Tuner` looks for."""
        return self.settings.batch_size

    @batch_size.setter
    def batch_size(self, size: int) -> None:
        self.settings = replace(self.settings, batch_size=size)

    @property
    def echoing(self) -> int:
        """How many of the latest images it takes to hold each one until it comes again."""
        each = self.mixture.parts[0].images_per_draw
        return each * (ECHO_SPAN + 2 * self.batch_size) if self.settings.echoes > 1 else 0

    @property
    def batches_per_epoch(self) -> int:
        return math.ceil(sum(map(len, self.mixture.parts)) / self.batch_size)

    @property
    def scored(self) -> Annotations:
        """What the rows of `val_dataloader` are rows of."""
        return self.curve if self.trainer and self.trainer.state.fn == "fit" else self.val

    def train_dataloader(self) -> DataLoader[Batch]:
        (rank, ranks), size = self._ranks, self.settings.batch_size
        if size < ranks:
            raise InputError(f"{ranks} devices cannot share a batch of {size}")
        length = ENDLESS if self.pace else self.batches_per_epoch
        batches = Batches(self.stream, size, length, self._done, self._breadth, rank, ranks)
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = self.settings.workers
        if workers is None:
            # On a CPU the network needs the cores, and a crop is cheap beside a training step.
            devices = self.trainer.num_devices if self.trainer else 1
            workers = min(MAX_WORKERS, suggested_max_num_workers(devices)) if on_gpu else 0
        # Only forked workers can share the pictures.
        kept = 1e9 * self.settings.cache_gigabytes if START_METHOD or not workers else 0
        for part in self.mixture.parts:
            part.keep_pictures(int(kept * len(part) / sum(map(len, self.mixture.parts))))
        return DataLoader(
            self.mixture,
            sampler=batches,
            batch_size=None,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=on_gpu,
            multiprocessing_context=START_METHOD if workers else None,
            worker_init_fn=_start_worker,
        )

    def val_dataloader(self) -> DataLoader[int]:
        """Lists of rows of `scored`. Ranks repeat some to have as many; scorers drop those."""
        (rank, ranks), rows = self._ranks, list[Any](range(len(self.scored)))
        share: Any = DistributedSampler(rows, ranks, rank, shuffle=False)  # type: ignore[arg-type]
        return DataLoader(rows, batch_size=16, sampler=share, collate_fn=list)  # type: ignore[arg-type]

    def test_dataloader(self) -> DataLoader[int]:
        return self.val_dataloader()

    def predict_dataloader(self) -> DataLoader[int]:
        return self.val_dataloader()

    @property
    def _ranks(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    @property
    def _batches_per_step(self) -> int:
        return self.trainer.accumulate_grad_batches if self.trainer else 1

    def _done(self) -> int:
        return self.trainer.global_step * self._batches_per_step if self.trainer else 0

    def _breadth(self, batch: int) -> float:
        if self.easy_first and self.pace:
            return widening(self.pace(batch // self._batches_per_step))
        return 1.0
