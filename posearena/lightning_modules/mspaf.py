"""The multi-stage part affinity field network."""

import torch
from torch import Tensor

from posearena.decoders import PAFDecoder
from posearena.decoders.paf import field_limbs
from posearena.inference import BottomUpEstimator
from posearena.lightning_modules.base import Channels, PoseModule
from posearena.lightning_modules.losses import confidence_loss, field_loss, total
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.layers import Maps
from posearena.networks.mspaf import MSPAFNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import Skeleton
from posearena.targets import Batch, JointTargets, affinity_fields


class MSPAF(PoseModule):
    """Finds all joints, and groups them along the fields that it predicts for limbs.

    Args:
        stages: Predictions in series, each supervised. Cao et al. have 6, at width 128.
        blocks: Inception-residual blocks of each kind in a branch. 3 see as far as Cao et al.'s.
        field_weight: Of the field loss, against the confidence loss.
        background_weight: Of a cell with no limb, in the field loss.
    """

    paradigm = "bottom-up"
    limbs: Tensor

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        stages: int = 2,
        blocks: int = 1,
        field_weight: float = 0.5,
        background_weight: float = 0.2,
        targets: JointTargets = JointTargets(),
        decoder: PAFDecoder = PAFDecoder(),
    ) -> None:
        limbs = field_limbs(skeleton)
        network = MSPAFNetwork(trunk, (len(skeleton), 2 * len(limbs)), stages, blocks)
        super().__init__(skeleton, network, optimizer)
        self.register_buffer("limbs", torch.tensor(limbs), persistent=False)
        self.field_weight, self.background_weight = field_weight, background_weight
        self.targets, self.decoder = targets, decoder

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        stride, stages = self.network.stride, self.network(batch.images)
        confidences = self.targets.confidences(batch, stride)
        supervised = batch.background(stride) | (confidences > 0)
        supervised = supervised * self.per_batch(confidences.sum())
        fields, on_limb = affinity_fields(batch, self.limbs, stride)
        weights = torch.where(
            on_limb, 1, self.background_weight * batch.background(stride, self.limbs)
        )
        weights *= self.field_weight * self.per_batch(on_limb.sum())
        return {
            "confidence": total(confidence_loss(s.logits, confidences, supervised) for s in stages),
            "field": total(field_loss(s.fields, fields, weights) for s in stages),
        }

    def named_channels(self) -> list[Channels]:
        joints, network = self.skeleton.joints, self.network
        fields = [(joints[a], joints[b], axis) for a, b in self.limbs.tolist() for axis in "xy"]
        inputs = [*range(network.width), *joints, *fields]
        later = [*network.confidence[1:], *network.affinity[1:]]
        return [
            *(Channels(branch.output, 0, joints) for branch in network.confidence),
            *(Channels(branch.output, 0, fields) for branch in network.affinity),
            *(Channels(branch.blocks[0][0], 1, inputs) for branch in later),
        ]

    def perfect_output(self, crop: Batch) -> Maps:
        fields, _ = affinity_fields(crop, self.limbs, self.network.stride)
        return Maps(self.targets.confidences(crop, self.network.stride)[0].logit(), fields[0])

    def estimator(self, input_size: int, precision: str = "auto") -> BottomUpEstimator:
        return BottomUpEstimator(
            self.network, self.skeleton, input_size, precision, decoder=self.decoder
        )
