"""Part affinity field networks: Cao et al.'s, and Jin et al.'s multi-scale one."""

from posearena.decoders import PAFDecoder
from posearena.lightning_modules.base import Channels
from posearena.lightning_modules.bottom_up import BottomUpModule
from posearena.lightning_modules.groupings import LimbFields
from posearena.lightning_modules.losses import ConfidenceLoss
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.mspaf import MSPAFNetwork
from posearena.networks.paf import PAFNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import Skeleton
from posearena.targets import JointTargets


class AffinityModule(BottomUpModule):
    """Finds all joints, and groups them along the fields that its `Stages` predict for limbs."""

    paradigm = "bottom-up"

    def named_channels(self) -> list[Channels]:
        joints, fields, network = self.skeleton.joints, self.grouping.channels, self.network
        inputs = [*range(network.width), *joints, *fields]
        later = [*network.confidence[1:], *network.affinity[1:]]
        return [
            *(Channels(branch.output, 0, joints) for branch in network.confidence),
            *(Channels(branch.output, 0, fields) for branch in network.affinity),
            *(Channels(branch.blocks[0][0], 1, inputs) for branch in later),
        ]


class MSPAF(AffinityModule):
    """Part affinity fields from stages of inception-residual blocks.

    Args:
        stages: Predictions in series, each supervised. Cao et al. have 6, at width 128.
        blocks: Inception-residual blocks of each kind in a branch. 3 see as far as Cao et al.'s.
        field_weight: Of the field loss, against the confidence loss.
        background_weight: Of a cell with no limb, in the field loss.
        confidence_loss: `squared` is Cao et al.'s.
    """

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
        confidence_loss: ConfidenceLoss = "focal",
    ) -> None:
        limbs = LimbFields(skeleton, decoder, field_weight, background_weight)
        network = MSPAFNetwork(trunk, (len(skeleton), len(limbs.channels)), stages, blocks)
        super().__init__(skeleton, network, optimizer, targets, confidence_loss, [limbs])


class PAF(AffinityModule):
    """Part affinity fields from stages of 7x7 convolutions: the baseline for MSPAF.

    Args:
        stages: Predictions in series, each supervised. Cao et al. have 6, at width 128.
        layers: The 7x7 convolutions in a later stage's branch.
        batch_norm: In the branches, as MSPAF has it. Cao et al. have none.
        field_weight: Of the field loss, against the confidence loss.
        background_weight: Of a cell with no limb, in the field loss.
        confidence_loss: `squared` is Cao et al.'s.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        stages: int = 6,
        layers: int = 5,
        batch_norm: bool = True,
        field_weight: float = 0.5,
        background_weight: float = 0.2,
        targets: JointTargets = JointTargets(),
        decoder: PAFDecoder = PAFDecoder(),
        confidence_loss: ConfidenceLoss = "focal",
    ) -> None:
        limbs = LimbFields(skeleton, decoder, field_weight, background_weight)
        outputs = len(skeleton), len(limbs.channels)
        network = PAFNetwork(trunk, outputs, stages, layers, batch_norm)
        super().__init__(skeleton, network, optimizer, targets, confidence_loss, [limbs])
