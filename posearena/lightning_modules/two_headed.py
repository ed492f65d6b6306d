"""One network for both ways of grouping, so that they can be compared on the same confidences."""

from posearena.decoders import PAFDecoder, PartitionDecoder
from posearena.decoders.paf import field_limbs
from posearena.lightning_modules.base import Channels
from posearena.lightning_modules.bottom_up import BottomUpModule
from posearena.lightning_modules.gpn import stacked_channels
from posearena.lightning_modules.groupings import CentroidVotes, LimbFields
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.gpn import GPNNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import Skeleton
from posearena.targets import JointTargets


class TwoHeaded(BottomUpModule):
    """GPN's network with a branch of part affinity fields beside its centroid offsets.

    Args:
        stacks: Predictions in series, each supervised.
        offset_weight: Of the centroid loss, against the confidence loss.
        field_weight: Of the field loss, against the confidence loss.
        background_weight: Of a cell with no limb, in the field loss.
        partition: The decoder of that name, which is the default.
        paf: The decoder of that name.
    """

    paradigm = "partition"

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        stacks: int = 1,
        offset_weight: float = 0.5,
        field_weight: float = 0.5,
        background_weight: float = 0.2,
        targets: JointTargets = JointTargets(),
        partition: PartitionDecoder = PartitionDecoder(),
        paf: PAFDecoder = PAFDecoder(),
    ) -> None:
        network = GPNNetwork(len(skeleton), trunk, stacks, len(field_limbs(skeleton)))
        groupings = [
            CentroidVotes(skeleton, partition, offset_weight, targets),
            LimbFields(skeleton, paf, field_weight, background_weight),
        ]
        super().__init__(skeleton, network, optimizer, targets, "focal", groupings)

    def named_channels(self) -> list[Channels]:
        return [
            *stacked_channels(self.network.confidence, self.skeleton.joints),
            *stacked_channels(self.network.regression, self.groupings["partition"].channels),
            *stacked_channels(self.network.affinity, self.groupings["paf"].channels),
        ]
