"""The one LightningDataModule. Readers hide the file format, so it serves every dataset."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from lightning import LightningDataModule
from torch.utils.data import DataLoader

from posearena.datamodules.crops import Augmentation, Crops
from posearena.datamodules.order import BatchOrder
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.inference.estimator import SIZE_MULTIPLE
from posearena.targets import Batch

GENERATED = "generated"
MAX_SIZE = 4096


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
    """

    dataset: str = GENERATED
    input_size: int = 512
    crop_size: int = 256
    batch_size: int = 16
    workers: int | None = None
    curve_images: int = 100
    augmentation: Augmentation = field(default_factory=Augmentation)
    scenes: Scenes = field(default_factory=Scenes)

    def __post_init__(self) -> None:
        for name, size in ("input_size", self.input_size), ("crop_size", self.crop_size):
            if size % SIZE_MULTIPLE or not 2 * SIZE_MULTIPLE <= size <= MAX_SIZE:
                raise InputError(f"data.{name} must be a multiple of 32 from 64 to {MAX_SIZE}")
        if min(self.batch_size, self.curve_images) < 1:
            raise InputError("data.batch_size and data.curve_images must be at least 1")


class PoseDataModule(LightningDataModule):
    """Training crops, and whole validation images, from a dataset folder in any known layout."""

    def __init__(self, folder: Path | str, settings: DataSettings | None = None, seed: int = 0):
        super().__init__()
        self.settings, self.seed = settings or DataSettings(), seed
        self.train = read_split(Path(folder), "train")
        if not self.train.people.posed.any():
            raise InputError(f"{folder}: no training image has a person with labelled joints")
        self.skeleton = self.train.skeleton
        self.val = read_split(Path(folder), "val")
        self.curve = self.val.subset(self.val.spread(self.settings.curve_images))
        """The validation images that are scored during training."""
        self.crops = Crops(
            self.train,
            self.settings.crop_size,
            self.settings.input_size,
            self.settings.augmentation,
        )

    @property
    def _ranks(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def train_dataloader(self) -> DataLoader[Batch]:
        rank, ranks = self._ranks
        if self.settings.batch_size % ranks:
            raise InputError(f"{ranks} devices cannot share a batch of {self.settings.batch_size}")
        order = BatchOrder(
            len(self.crops), self.settings.batch_size, self.seed, self._batches_done, rank, ranks
        )
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = self.settings.workers
        if workers is None:
            # On a CPU the network needs the cores, and a crop is cheap beside a training step.
            workers = min(8, (os.cpu_count() or 1) // ranks - 1) if on_gpu else 0
        return DataLoader(
            self.crops,
            batch_sampler=order,
            collate_fn=Batch.collate,
            num_workers=max(workers, 0),
            persistent_workers=workers > 0,
            pin_memory=on_gpu,
        )

    def val_dataloader(self) -> DataLoader[int]:
        """Lists of rows of `curve`. A rank with none repeats one, which the scorer drops."""
        rank, ranks = self._ranks
        rows = list(range(len(self.curve)))[rank::ranks] or [0]
        return DataLoader(rows, batch_size=16, collate_fn=list)  # type: ignore[arg-type]

    def _batches_done(self) -> int:
        return (
            self.trainer.global_step * self.trainer.accumulate_grad_batches if self.trainer else 0
        )
