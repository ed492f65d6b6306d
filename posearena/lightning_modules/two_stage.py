"""The two-stage top-down model's second stage: a single-person network."""

from torch import Tensor

from posearena.datamodules import DataSettings
from posearena.datamodules.people import PersonCrops
from posearena.errors import require_positive
from posearena.inference.two_stage import TwoStageEstimator, checked_size
from posearena.lightning_modules.base import Channels, PoseModule
from posearena.lightning_modules.losses import location_loss, total
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.single_person import SinglePersonNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import Annotations, Skeleton
from posearena.targets import Batch, region_maps
from posearena.targets.constants import constant


def keypoint_loss(
    module: PoseModule, batch: Batch, stacks: list[Tensor], sigma: float
) -> dict[str, Tensor]:
    """Of each stack's (B, K, H, W) logits, for crops of one person each. `sigma` is in cells."""
    _, height, width = batch.map_shape(1)
    # Pixel centres are whole numbers, so a crop's corner is at -0.5.
    whole = constant([[0, 0, width, height]], batch.joints) - 0.5
    maps, inside = region_maps(batch.joints, whole, stacks[0].shape[:1:-1], sigma)
    used = inside & batch.labelled
    weights = used * module.per_batch(used.sum())
    each = (location_loss(s.index_select(0, batch.owners), maps, weights) for s in stacks)
    return {"keypoint": total(each)}


class TwoStage(PoseModule):
    """Finds one pose in each box that a person detector gives it.

    Args:
        size: The width and height of a person's crop. It replaces `data.crop_size`.
        sigma: The width of the targets, in cells.
        min_score: The lowest score of a box that gets a pose.
        max_oks: A pose that is more like a better one than this is dropped.
        stacks: Predictions in series, each supervised. PyraNet has 2 or 8, at width 256.
        prm: Build the hourglasses of pyramid residual modules.
    """

    paradigm = "top-down"

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        size: tuple[int, int] = (192, 256),
        sigma: float = 1.0,
        min_score: float = 0.05,
        max_oks: float = 0.9,
        stacks: int = 1,
        prm: bool = False,
    ) -> None:
        require_positive(sigma=sigma, max_oks=max_oks)
        network = SinglePersonNetwork(len(skeleton), trunk, stacks, prm)
        super().__init__(skeleton, network, optimizer)
        self.size, self.sigma = checked_size(size), sigma
        self.min_score, self.max_oks = min_score, max_oks

    def crops(self, labels: Annotations, settings: DataSettings) -> PersonCrops:
        return PersonCrops(labels, self.size, settings.augmentation)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return keypoint_loss(self, batch, self.network(batch.images), self.sigma)

    def named_channels(self) -> list[Channels]:
        joints, earlier = self.skeleton.joints, self.network.earlier
        return [
            Channels(self.network.output, 0, joints),
            *(Channels(branch.output, 0, joints) for branch in earlier),
            *(Channels(branch.onward[1], 1, joints) for branch in earlier),
        ]

    def estimator(self, input_size: int, precision: str = "auto") -> TwoStageEstimator:
        return TwoStageEstimator(
            self.network,
            self.skeleton,
            input_size,
            precision,
            size=self.size,
            sigma=self.sigma,
            min_score=self.min_score,
            max_oks=self.max_oks,
        )
