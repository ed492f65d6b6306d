"""What a network predicts beside its confidences, so that a decoder can group the joints."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor

from posearena.decoders import BottomUpDecoder
from posearena.decoders.paf import field_limbs
from posearena.lightning_modules.losses import field_loss, offset_loss, total
from posearena.structures import Skeleton
from posearena.targets import Batch, JointTargets, affinity_fields
from posearena.targets.constants import constant
from posearena.targets.joints import Gaussians

OffsetLoss = Literal["masked", "squared"]


class Step(NamedTuple):
    """What the losses of one training step share.

    Attributes:
        per_batch: `PoseModule.per_batch`.
        scale: That of the target confidences' sum.
        gaussians: The cells near joints, which those confidences were drawn from.
    """

    batch: Batch
    stride: int
    per_batch: Callable[[Tensor], Tensor]
    scale: Tensor
    gaussians: Gaussians


@dataclass(frozen=True)
class Grouping(ABC):
    """Some of a network's fields: their targets, their loss with its `weight`, their decoder."""

    name: ClassVar[str]
    paradigm: ClassVar[str]

    skeleton: Skeleton
    decoder: BottomUpDecoder
    weight: float

    @property
    @abstractmethod
    def channels(self) -> list[Hashable]:
        """What each of the C fields stands for."""

    @abstractmethod
    def fields(self, batch: Batch, stride: int) -> Tensor:
        """(B, C, H, W) what a perfect network would predict."""

    @abstractmethod
    def losses(self, stacks: list[Tensor], step: Step) -> dict[str, Tensor]:
        """The named loss of all stacks' (B, C, H, W) fields."""


@dataclass(frozen=True)
class CentroidVotes(Grouping):
    """Around each joint, the x and y pixels to its person's centroid."""

    name, paradigm = "partition", "partition"

    targets: JointTargets
    loss: OffsetLoss = "masked"

    @property
    def channels(self) -> list[Hashable]:
        return list(product(self.skeleton.joints, "xy"))

    def fields(self, batch: Batch, stride: int) -> Tensor:
        if self.loss == "squared":
            return self.targets.averaged_offsets(batch, stride)[0]
        return self.targets.centroid_offsets(batch, stride)[0]

    def losses(self, stacks: list[Tensor], step: Step) -> dict[str, Tensor]:
        batch = step.batch
        if self.loss == "squared":
            offsets, near = self.targets.averaged_offsets(batch, step.stride)
            # The paper measures offsets in diagonals of the input.
            diagonal = math.hypot(*batch.map_shape(1)[1:])
            weights = (near | batch.background(step.stride)) / diagonal**2
            each = [field_loss(fields, offsets, weights) for fields in stacks]
        else:
            votes = self.targets.votes(step.gaussians)
            each = [offset_loss(fields, votes) for fields in stacks]
        return {"centroid": self.weight * step.scale * total(each)}


@dataclass(frozen=True)
class LimbFields(Grouping):
    """Along each of `field_limbs`, the x and y of its direction."""

    name, paradigm = "paf", "bottom-up"

    background_weight: float

    @property
    def channels(self) -> list[Hashable]:
        joints, limbs = self.skeleton.joints, field_limbs(self.skeleton).tolist()
        return [(joints[a], joints[b], axis) for a, b in limbs for axis in "xy"]

    def fields(self, batch: Batch, stride: int) -> Tensor:
        return affinity_fields(batch, self._limbs(batch), stride)[0]

    def losses(self, stacks: list[Tensor], step: Step) -> dict[str, Tensor]:
        limbs = self._limbs(step.batch)
        wanted, on_limb = affinity_fields(step.batch, limbs, step.stride)
        background = step.batch.background(step.stride, limbs)
        weights = torch.where(on_limb, 1, self.background_weight * background)
        weights *= self.weight * step.per_batch(on_limb.sum())
        return {"field": total(field_loss(fields, wanted, weights) for fields in stacks)}

    def _limbs(self, batch: Batch) -> Tensor:
        return constant(field_limbs(self.skeleton), batch.owners)
