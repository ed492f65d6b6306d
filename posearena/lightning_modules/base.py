"""What every paradigm shares: modules train, and hand out estimators that predict."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from lightning import LightningModule
from torch import Tensor, nn

from posearena.datamodules import DataSettings, PoseDataModule
from posearena.datamodules.crops import Crops
from posearena.datamodules.module import scene_crops
from posearena.inference import Estimator
from posearena.inference.annotated import predict_rows
from posearena.lightning_modules.budget import BudgetClock
from posearena.lightning_modules.losses import total
from posearena.lightning_modules.optimizer import Optimizer
from posearena.lightning_modules.scoring import PoseScore
from posearena.networks.trunks import Pyramid
from posearena.structures import Annotations, Skeleton
from posearena.targets import Batch


class Channels(NamedTuple):
    """What each output (`axis` 0) or input (`axis` 1) channel of a convolution stands for."""

    layer: nn.Module
    axis: int
    names: Sequence[Hashable]


class PoseModule(LightningModule, ABC):
    """A paradigm's constructor takes `skeleton`, `trunk` and `optimizer`, then its own settings."""

    paradigm: ClassVar[str]
    """`partition`, `bottom-up` or `top-down`."""
    needs_boxes: ClassVar[bool] = False
    """Its estimator must be given person boxes. The learning curve then uses the true ones."""

    def __init__(self, skeleton: Skeleton, network: nn.Module, optimizer: Optimizer) -> None:
        super().__init__()
        self.skeleton, self.optimizer = skeleton, optimizer
        self.network: Any = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Named float32 scalars, whose sum is minimised."""

    @abstractmethod
    def estimator(self, input_size: int, precision: str = "auto") -> Estimator:
        """An estimator that shares this module's network."""

    def crops(self, labels: Annotations, settings: DataSettings) -> Crops:
        """What the module trains on."""
        return scene_crops(labels, settings)

    def perfect_output(self, crop: Batch) -> Any | None:
        """The targets of a batch of one, as `Estimator.decode` takes them. Gives the ceiling."""
        return None

    def named_channels(self) -> list[Channels]:
        """The layers that depend on the skeleton, so that weights can carry over to another."""
        return []

    def fixed_shape_parts(self) -> list[nn.Module]:
        """What `torch.compile` may take: in training, their inputs always have the same shape."""
        return [self.network]

    def per_batch(self, amount: Tensor) -> Tensor:
        """What to multiply a summed loss by, so that it is a mean over all ranks' `amount`."""
        if self._trainer is not None:
            total = self.trainer.strategy.reduce(amount.float().clone(), reduce_op="sum")
            return self.trainer.world_size / total.clamp(min=1)
        return 1 / amount.clamp(min=1)

    def setup(self, stage: str) -> None:
        if isinstance(data := self.trainer.datamodule, PoseDataModule):  # type: ignore[attr-defined]
            data.cut_with(self.crops)
        if stage == "fit" and self.trainer.world_size > 1:
            for part in self.modules():
                if isinstance(part, Pyramid):
                    part.freeze_unused()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimizer.build(self.network)

    def on_train_batch_start(self, *_: object) -> None:
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        if clocks := [callback for callback in callbacks if isinstance(callback, BudgetClock)]:
            spent = clocks[0].spent
        else:
            spent = self.global_step / self.trainer.estimated_stepping_batches
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.optimizer.rate(spent) * group.get("factor", 1)
        # Lightning would copy a plain number to the device, and wait for that.
        self.log("learning_rate", torch.tensor(self.optimizer.rate(spent)))

    def training_step(self, batch: Batch, *_: object) -> Tensor:
        losses = self.losses(batch)
        self.log_dict({f"loss/{name}": loss for name, loss in losses.items()})
        return total(losses.values())

    def on_validation_epoch_start(self) -> None:
        trainer: Any = self.trainer
        data: PoseDataModule = trainer.datamodule
        self._estimator = self.estimator(data.settings.input_size, trainer.precision)
        self._score = PoseScore(data.curve).to(self.device)
        self._boxes = data.curve.true_boxes() if self.needs_boxes else None

    def validation_step(self, rows: list[int], *_: object) -> None:
        found = predict_rows(self._estimator, self._score.truth, rows, self._boxes)
        self._score.update(rows, list(found))

    def on_validation_epoch_end(self) -> None:
        scores = self._score.compute()
        self.log_dict({f"val/{name}": value.float() for name, value in scores.items()})
        del self._score, self._estimator, self._boxes
