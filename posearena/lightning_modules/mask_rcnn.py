"""Mask R-CNN with a keypoint head."""

from itertools import product

import torch
from torch import Tensor, nn

from posearena.datamodules import DataSettings
from posearena.datamodules.boxes import BoxCrops
from posearena.errors import require_positive
from posearena.inference.rcnn import RCNNEstimator
from posearena.lightning_modules.base import Channels, PoseModule
from posearena.lightning_modules.faster_rcnn import Positives, box_losses
from posearena.lightning_modules.losses import confidence_loss, location_loss
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.faster_rcnn import Features
from posearena.networks.pooling import Regions
from posearena.networks.rcnn import KeypointRCNN, RCNNHeads
from posearena.networks.trunks import Pyramid, Trunk
from posearena.structures import Annotations, Skeleton
from posearena.structures.regions import USUAL_SIGMA, Detections, keypoint_regions
from posearena.targets import Batch, JointTargets, region_maps
from posearena.targets.boxes import resample
from posearena.targets.scatter import summed

DENSE_WEIGHT = 10  # The other losses are about this much larger.


class MaskRCNN(PoseModule):
    """Detects people, and finds one pose in each box.

    Args:
        keypoint_regions: Proposals for each crop, on average, that train the keypoint head.
        sigma: The width of the keypoint targets, as a fraction of a region's side.
        one_hot: Train towards the joint's cell alone, as the paper does. `sigma` then only scales
            the joints' scores.
        max_oks: A pose that is more like a better one than this is dropped.
    """

    paradigm = "top-down"

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        heads: RCNNHeads = RCNNHeads(),
        keypoint_regions: int = 16,
        sigma: float = USUAL_SIGMA,
        one_hot: bool = False,
        max_oks: float = 0.9,
    ) -> None:
        require_positive(keypoint_regions=keypoint_regions, sigma=sigma, max_oks=max_oks)
        super().__init__(skeleton, KeypointRCNN(len(skeleton), trunk, heads), optimizer)
        self.keypoint_regions, self.sigma = keypoint_regions, sigma * heads.keypoint_cells
        self.one_hot, self.max_oks = one_hot, max_oks

    def crops(self, labels: Annotations, settings: DataSettings) -> BoxCrops:
        return BoxCrops(labels, settings)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        batch, features = batch.padded(len(batch.owners) + 1), self.network.features(batch.images)
        losses, positives = box_losses(self, batch, features)
        dense = self.network.confidences(features)
        losses["keypoint"] = self._keypoint_loss(batch, features, dense, positives)
        if dense is not None:
            gaussians = JointTargets().gaussians(batch, Pyramid.strides[0])
            wanted = gaussians.confidences()
            weights = gaussians.supervised() * self.per_batch(wanted.sum())
            losses["confidence"] = DENSE_WEIGHT * confidence_loss(dense, wanted, weights)
        return losses

    def _keypoint_loss(
        self, batch: Batch, features: Features, dense: Tensor | None, positives: Positives
    ) -> Tensor:
        """Cross-entropy of a softmax over each map, for a fixed number of the `positives`."""
        (boxes, images), positive, people = positives
        # People are drawn by their joints, however many proposals each has.
        proposals = summed(batch.sizes.shape, people, positive.float()).clamp(min=1)
        chances = positive * (batch.labelled.sum(1) / proposals)[people]
        chosen = resample(chances, self.keypoint_regions * len(batch.images))
        regions, people = Regions(keypoint_regions(boxes[chosen]), images[chosen]), people[chosen]
        logits = self.network.keypoints(features.cells, dense, regions)

        maps, inside = region_maps(
            batch.joints[people], regions.boxes, logits.shape[-1], self.sigma
        )
        if self.one_hot:
            cells = maps.flatten(2).argmax(2, keepdim=True)
            maps = torch.zeros_like(maps).flatten(2).scatter_(2, cells, 1).view_as(maps)
        used = inside & batch.labelled[people] & positive[chosen, None]
        return location_loss(logits, maps, used) * self.per_batch(used.sum())

    def fixed_shape_parts(self) -> list[nn.Module]:
        return [self.network.trunk, self.network.keypoint_head]

    def named_channels(self) -> list[Channels]:
        names = list(product(self.skeleton.joints, range(4)))  # Each joint has four sub-pixels.
        dense = [Channels(self.network.dense, 0, self.skeleton.joints)] * self.network.heads.dense
        return [Channels(self.network.keypoint_head[-2], 0, names), *dense]

    def perfect_output(self, crop: Batch) -> Detections:
        cells = self.network.heads.keypoint_cells
        maps, _ = region_maps(crop.joints, keypoint_regions(crop.boxes), cells, self.sigma)
        logits = maps.log() * crop.labelled[..., None, None]
        return Detections(crop.boxes, torch.ones_like(crop.sizes), logits)

    def estimator(self, input_size: int, precision: str = "auto") -> RCNNEstimator:
        return RCNNEstimator(
            self.network,
            self.skeleton,
            input_size,
            precision,
            sigma=self.sigma,
            max_oks=self.max_oks,
        )
