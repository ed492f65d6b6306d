"""The Generative Partition Network."""

from itertools import product

from torch import Tensor

from posearena.decoders import PartitionDecoder
from posearena.inference import BottomUpEstimator
from posearena.lightning_modules.base import Channels, PoseModule
from posearena.lightning_modules.losses import confidence_loss, offset_loss, total
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.gpn import GPNNetwork
from posearena.networks.layers import Maps
from posearena.networks.trunks import Trunk
from posearena.structures import Skeleton
from posearena.targets import Batch, JointTargets


class GPN(PoseModule):
    """Finds all joints, and groups them by the centroids that they vote for.

    Args:
        stacks: Predictions in series, each supervised. The paper has 8, at width 256.
        offset_weight: Of the centroid loss, against the confidence loss.
    """

    paradigm = "partition"

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        stacks: int = 1,
        offset_weight: float = 0.5,
        targets: JointTargets = JointTargets(),
        decoder: PartitionDecoder = PartitionDecoder(),
    ) -> None:
        super().__init__(skeleton, GPNNetwork(len(skeleton), trunk, stacks), optimizer)
        self.offset_weight, self.targets, self.decoder = offset_weight, targets, decoder

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        stride, stages = self.network.stride, self.network(batch.images)
        confidences = self.targets.confidences(batch, stride)
        scale = self.per_batch(confidences.sum())
        supervised = scale * (batch.background(stride) | (confidences > 0))
        offsets, weights = self.targets.centroid_offsets(batch, stride)
        weights *= self.offset_weight * scale
        return {
            "confidence": total(confidence_loss(s.logits, confidences, supervised) for s in stages),
            "centroid": total(offset_loss(s.fields, offsets, weights) for s in stages),
        }

    def named_channels(self) -> list[Channels]:
        joints, layers = self.skeleton.joints, []
        for branches, names in (
            (self.network.confidence, joints),
            (self.network.regression, list(product(joints, "xy"))),
        ):
            layers += [Channels(branch.output, 0, names) for branch in branches]
            layers += [Channels(branch.onward[1], 1, names) for branch in branches[:-1]]
        return layers

    def perfect_output(self, crop: Batch) -> Maps:
        offsets, _ = self.targets.centroid_offsets(crop, self.network.stride)
        return Maps(self.targets.confidences(crop, self.network.stride)[0].logit(), offsets[0])

    def estimator(self, input_size: int, precision: str = "auto") -> BottomUpEstimator:
        return BottomUpEstimator(
            self.network, self.skeleton, input_size, precision, decoder=self.decoder
        )
