"""A detector and a single-person network that share a trunk, a budget and a checkpoint."""

from torch import Tensor, nn

from posearena.datamodules import DataSettings
from posearena.datamodules.people import PeopleAndScenes
from posearena.errors import require_positive
from posearena.inference.top_down import TopDownEstimator
from posearena.inference.two_stage import checked_size
from posearena.lightning_modules.base import Channels, PoseModule
from posearena.lightning_modules.cell_losses import detection_losses
from posearena.lightning_modules.optimizer import Optimizer
from posearena.lightning_modules.two_stage import keypoint_loss
from posearena.networks.cells import CellNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import Annotations, Skeleton
from posearena.targets import Batch
from posearena.targets.assignment import assign, candidates

DETECTOR_WEIGHT = 0.5


class TopDown(PoseModule):
    """Detects bodies by their middles, and then finds one pose in a crop around each.

    Args:
        size: The width and height of all its crops. It replaces `data.crop_size`.
        sigma: The width of the joints' targets, in cells.
        threshold: The lowest score of a box of its own that gets a pose.
        min_score: The same for any box, also one that it is given.
        max_oks: A pose that is more like a better one than this is dropped.
    """

    paradigm = "top-down"

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        size: tuple[int, int] = (192, 256),
        sigma: float = 1.0,
        threshold: float = 0.2,
        min_score: float = 0.05,
        max_oks: float = 0.6,
    ) -> None:
        require_positive(sigma=sigma, threshold=threshold, max_oks=max_oks)
        super().__init__(skeleton, CellNetwork(len(skeleton), trunk, regressed=False), optimizer)
        self.size, self.sigma, self.threshold = checked_size(size), sigma, threshold
        self.min_score, self.max_oks = min_score, max_oks

    def crops(self, labels: Annotations, settings: DataSettings) -> PeopleAndScenes:
        return PeopleAndScenes(labels, self.size, settings.input_size, settings.augmentation)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        fine, coarse, *_ = self.network.trunk(batch.images)
        people, scenes = batch.padded(len(batch.owners) + 1).alternating()
        channels = self.network.cells(coarse[1::2])
        near = candidates(scenes, channels)
        ious = near.ious(scenes)
        positive = assign(scenes, near, ious)
        losses = detection_losses(scenes, channels, near, positive, ious, self.per_batch)
        keypoint = keypoint_loss(self, people, [self.network.output(fine[::2])], self.sigma)
        return {name: DETECTOR_WEIGHT * each for name, each in losses.items()} | keypoint

    def fixed_shape_parts(self) -> list[nn.Module]:
        return [self.network.trunk]

    def named_channels(self) -> list[Channels]:
        return [Channels(self.network.output, 0, self.skeleton.joints)]

    def estimator(self, input_size: int, precision: str = "auto") -> TopDownEstimator:
        return TopDownEstimator(
            self.network,
            self.skeleton,
            input_size,
            precision,
            size=self.size,
            sigma=self.sigma,
            threshold=self.threshold,
            min_score=self.min_score,
            max_oks=self.max_oks,
        )
