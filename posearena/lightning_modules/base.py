"""What every paradigm shares: modules train, and hand out estimators that predict."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torchmetrics import Metric

from posearena.datamodules import DataSettings, PoseDataModule
from posearena.datamodules.crops import Crops
from posearena.datamodules.module import scene_crops
from posearena.inference import Estimator
from posearena.inference.annotated import predict_rows, true_boxes_for
from posearena.lightning_modules.losses import total
from posearena.lightning_modules.optimizer import Optimizer
from posearena.lightning_modules.saving import SelfDescribing
from posearena.lightning_modules.schedule import Schedule, share_spent
from posearena.lightning_modules.scoring import PoseScore
from posearena.networks.trunks import Pyramid
from posearena.structures import Annotations, Poses, Skeleton
from posearena.targets import Batch


class Channels(NamedTuple):
    """What each output (`axis` 0) or input (`axis` 1) channel of a convolution stands for."""

    layer: nn.Module
    axis: int
    names: Sequence[Hashable]


class _Scoring(NamedTuple):
    """What one pass over the validation split needs. A module would register the metric's state."""

    estimator: Estimator
    truth: Annotations
    boxes: Any
    metric: Metric

    def poses(self, rows: list[int]) -> list[Poses]:
        return list(predict_rows(self.estimator, self.truth, rows, self.boxes))


class PoseModule(SelfDescribing, ABC):
    """A paradigm's constructor takes `skeleton`, `trunk` and `optimizer`, then its own settings."""

    paradigm: ClassVar[str]
    """`partition`, `bottom-up` or `top-down`."""

    def __init__(self, skeleton: Skeleton, network: nn.Module, optimizer: Optimizer) -> None:
        super().__init__()
        self.skeleton, self.optimizer = skeleton, optimizer
        self.network: Any = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def learning_rate(self) -> float:
        """That of `optimizer`, under the name that Lightning's `Tuner` looks for."""
        return self.optimizer.learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self.optimizer = replace(self.optimizer, learning_rate=rate)

    def forward(self, images: Tensor) -> Any:
        """The network's output for (B, H, W, 3) uint8 RGB images, with sides in multiples of 32."""
        return self.network(images)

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
        pyramids = [part for part in self.modules() if isinstance(part, Pyramid)]
        if isinstance(data := self.trainer.datamodule, PoseDataModule):  # type: ignore[attr-defined]
            data.cut_with(self.crops)
            for pyramid in pyramids:
                pyramid.remember(data.echoing)
        if stage == "fit" and self.trainer.world_size > 1:
            for pyramid in pyramids:
                pyramid.freeze_unused()

    def configure_optimizers(self) -> Any:
        optimizer = self.optimizer.build(self.network)
        schedule = Schedule(optimizer, self._rate)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _rate(self) -> float:
        settings = self.optimizer
        return settings.rate(share_spent(self.trainer, settings.warm_up) if self._trainer else 0)

    def on_train_start(self) -> None:
        for each in self.trainer.lr_scheduler_configs:
            if isinstance(each.scheduler, Schedule):
                each.scheduler.catch_up()

    def on_train_batch_start(self, *_: object) -> None:
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        # Lightning would copy a plain number to the device, and wait for that.
        self.log("learning_rate", torch.as_tensor(rate))

    def training_step(self, batch: Batch, *_: object) -> Tensor:
        losses = self.losses(batch)
        self.log_dict({f"loss/{name}": loss for name, loss in losses.items()})
        return total(losses.values())

    def metric(self, truth: Annotations) -> Metric:
        """What validation and testing are scored by."""
        return PoseScore(truth)

    def on_validation_epoch_start(self) -> None:
        self._begin_scoring()

    def on_test_epoch_start(self) -> None:
        self._begin_scoring()

    def on_predict_epoch_start(self) -> None:
        self._begin_scoring()

    def predict_step(self, rows: list[int], *_: object) -> SimpleNamespace:
        """These `rows` of the validation split, and their `poses` on its skeleton."""
        # Lightning looks into any collection for tensors, and refuses a frozen dataclass there.
        return SimpleNamespace(rows=rows, poses=self._scoring.poses(rows))

    def validation_step(self, rows: list[int], *_: object) -> None:
        self._scoring.metric.update(rows, self._scoring.poses(rows))

    def test_step(self, rows: list[int], *_: object) -> None:
        self.validation_step(rows)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_predict_epoch_end(self) -> None:
        del self._scoring

    def _begin_scoring(self) -> None:
        trainer: Any = self.trainer
        data: PoseDataModule = trainer.datamodule
        estimator = self.estimator(data.settings.input_size, trainer.precision)
        truth = data.scored
        boxes = true_boxes_for(estimator, truth)
        self._scoring = _Scoring(estimator, truth, boxes, self.metric(truth).to(self.device))

    def _log_scores(self, prefix: str) -> None:
        scores = self._scoring.metric.compute()
        self.log_dict({f"{prefix}/{name}": value.float() for name, value in scores.items()})
        del self._scoring
