"""The Generative Partition Network."""

from collections.abc import Hashable, Sequence
from typing import Any

from posearena.decoders import PartitionDecoder
from posearena.lightning_modules.base import Channels
from posearena.lightning_modules.bottom_up import BottomUpModule
from posearena.lightning_modules.groupings import CentroidVotes, OffsetLoss
from posearena.lightning_modules.losses import ConfidenceLoss
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.gpn import GPNNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import Skeleton
from posearena.targets import JointTargets


class GPN(BottomUpModule):
    """Finds all joints, and groups them by the centroids that they vote for.

    Args:
        stacks: Predictions in series, each supervised. The paper has 8, at width 256.
        offset_weight: Of the centroid loss, against the confidence loss.
        confidence_loss: `squared` is the paper's.
        offset_loss: `masked` is L1 near joints, where each cell has one owner. `squared` is the
            paper's: over the whole map, with overlapping people averaged.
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
        confidence_loss: ConfidenceLoss = "focal",
        offset_loss: OffsetLoss = "masked",
    ) -> None:
        network = GPNNetwork(len(skeleton), trunk, stacks)
        votes = CentroidVotes(skeleton, decoder, offset_weight, targets, offset_loss)
        super().__init__(skeleton, network, optimizer, targets, confidence_loss, [votes])

    def named_channels(self) -> list[Channels]:
        return [
            *stacked_channels(self.network.confidence, self.skeleton.joints),
            *stacked_channels(self.network.regression, self.grouping.channels),
        ]


def stacked_channels(branches: Sequence[Any], names: Sequence[Hashable]) -> list[Channels]:
    """Where stacked hourglasses' branches predict these channels, and feed them to the next."""
    return [
        *(Channels(branch.output, 0, names) for branch in branches),
        *(Channels(branch.onward[1], 1, names) for branch in branches[:-1]),
    ]
