"""What the modules that find all joints first, and then group them into people, share."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from torch import Tensor, nn

from posearena.errors import InputError
from posearena.inference import BottomUpEstimator
from posearena.lightning_modules.base import PoseModule
from posearena.lightning_modules.groupings import Grouping, Step
from posearena.lightning_modules.losses import CONFIDENCE_LOSSES, ConfidenceLoss, total
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.layers import SomeFields
from posearena.structures import Skeleton
from posearena.structures.maps import Maps
from posearena.targets import Batch, JointTargets


class BottomUpModule(PoseModule):
    """A network of confidence maps, with the fields of one or several groupings.

    The network has a `stride`, and returns each stack's `Maps`, whose fields are those of
    `groupings` in order. The first grouping decodes until another is chosen.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        network: nn.Module,
        optimizer: Optimizer,
        targets: JointTargets,
        confidence_loss: ConfidenceLoss,
        groupings: Sequence[Grouping],
    ) -> None:
        super().__init__(skeleton, network, optimizer)
        self.targets, self.confidence_loss = targets, CONFIDENCE_LOSSES[confidence_loss]
        self.groupings = {grouping.name: grouping for grouping in groupings}
        ends = accumulate((len(grouping.channels) for grouping in groupings), initial=0)
        self.channels = dict(zip(self.groupings, (slice(*e) for e in pairwise(ends)), strict=True))
        self.choose_decoder(groupings[0].name)

    def choose_decoder(self, name: str) -> None:
        """Decode with this one in the estimators that are handed out from now on."""
        if name not in self.groupings:
            known = " and ".join(self.groupings)
            raise InputError(f"{type(self).__name__} has no decoder {name!r}, only {known}")
        self.grouping = self.groupings[name]
        self.decoder = self.grouping.decoder
        self.paradigm = self.grouping.paradigm  # type: ignore[misc]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        stride, stacks = self.network.stride, self.network(batch.images)
        gaussians = self.targets.gaussians(batch, stride)
        confidences = gaussians.confidences()
        step = Step(batch, stride, self.per_batch, self.per_batch(confidences.sum()), gaussians)
        weights = step.scale * gaussians.supervised()
        each = (self.confidence_loss(stack.logits, confidences, weights) for stack in stacks)
        losses = {"confidence": total(each)}
        for name, grouping in self.groupings.items():
            losses |= grouping.losses([s.fields[:, self.channels[name]] for s in stacks], step)
        return losses

    def perfect_output(self, crop: Batch) -> Maps:
        stride = self.network.stride
        confidences = self.targets.confidences(crop, stride)[0]
        empty = confidences == 0  # Its logarithm takes a slow path, at 50 times the cost.
        logits = confidences.masked_fill(empty, 0.5).logit().masked_fill(empty, -math.inf)
        return Maps(logits, self.grouping.fields(crop, stride)[0])

    def estimator(self, input_size: int, precision: str = "auto") -> BottomUpEstimator:
        network = self.network
        if len(self.groupings) > 1:
            network = SomeFields(network, self.channels[self.grouping.name])
        return BottomUpEstimator(
            network, self.skeleton, input_size, precision, decoder=self.decoder
        )
