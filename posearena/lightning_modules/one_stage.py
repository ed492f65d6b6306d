"""A one-stage model in the manner of YOLO-pose (Maji et al. 2022) and RTMO (Lu et al. 2024)."""

import math
from itertools import product

import torch
from torch import Tensor

from posearena.decoders.one_stage import TEMPER, OneStageDecoder
from posearena.inference.one_stage import OneStageEstimator
from posearena.lightning_modules.base import Channels, PoseModule
from posearena.lightning_modules.cell_losses import detection_losses
from posearena.lightning_modules.losses import confidence_loss, location_loss
from posearena.lightning_modules.optimizer import Optimizer
from posearena.networks.cells import MIN_SPREAD, CellNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import Skeleton
from posearena.structures.cells import CELL_STRIDE, middles
from posearena.targets import Batch, JointTargets, region_maps
from posearena.targets.assignment import Candidates, assign, candidates, similarity
from posearena.targets.constants import constant

CONFIDENCE_WEIGHT, LIKELIHOOD_WEIGHT = 8.0, 0.5
LOCATION_SIGMA = 0.8  # Cells


class OneStage(PoseModule):
    """Each cell near a body's middle predicts its box, its joints, and the OKS that they will have.

    A regressed joint is a distribution. Multiplied by that joint's confidence map, it becomes a
    sharp one, so nothing is grouped and nothing is cropped.
    """

    paradigm = "one-stage"

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        targets: JointTargets = JointTargets(),
        decoder: OneStageDecoder = OneStageDecoder(),
    ) -> None:
        super().__init__(skeleton, CellNetwork(len(skeleton), trunk, regressed=True), optimizer)
        self.targets, self.decoder = targets, decoder

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        batch = batch.padded(len(batch.owners) + 1)
        ((logits, channels),) = self.network(batch.images)
        near, sigmas = candidates(batch, channels), constant(self.skeleton.sigmas, channels)
        quality = (near.ious(batch) + similarity(batch, near.joints.detach(), sigmas)) / 2
        positive = assign(batch, near, quality)
        location, joints = self._located(batch, logits, near, positive)
        oks = similarity(batch, joints[:, None], sigmas)

        gaussians = self.targets.gaussians(batch, self.network.stride)
        wanted = gaussians.confidences()
        weights = gaussians.supervised() * self.per_batch(wanted.sum())
        return detection_losses(batch, channels, near, positive, oks, self.per_batch) | {
            "likelihood": LIKELIHOOD_WEIGHT * self._likelihood(batch, near, positive),
            "confidence": CONFIDENCE_WEIGHT * confidence_loss(logits, wanted, weights),
            "keypoint": location,
        }

    def _likelihood(self, batch: Batch, near: Candidates, positive: Tensor) -> Tensor:
        """The negative log-likelihood of the true joints, in body sizes."""
        used, spreads = positive[..., None] & batch.labelled[:, None], near.cells.spreads
        errors = (near.joints - batch.joints[:, None]).abs().sum(3)
        widths = spreads / batch.sizes.clamp(min=1)[:, None, None]
        return ((errors / spreads + 2 * widths.log()) * used).sum() * self.per_batch(used.sum())

    def _located(
        self, batch: Batch, logits: Tensor, near: Candidates, positive: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each person's joints as the decoder would place them: their loss, and (P, K, 2) pixels.

        Of a person's cells, prediction uses the one with the highest score, and so does this.
        """
        stride, (rows, columns) = self.network.stride, logits.shape[2:]
        best = near.cells.logits.where(positive, -math.inf).argmax(1)
        people = torch.arange(len(best), device=best.device)
        means, spreads = (
            near.joints[people, best],
            TEMPER * near.cells.spreads[people, best, :, None],
        )
        x, y = (middles(constant(range(count), means), stride) for count in (columns, rows))
        # The ceiling keeps a softmax's tails from being denormal, which CPUs are slow at.
        across = ((x - means[..., :1]).abs() / spreads).clamp(max=25)
        down = ((y - means[..., 1:]).abs() / spreads).clamp(max=25)
        own = logits.float().contiguous().index_select(0, batch.owners)
        own = own - down[..., None] - across[..., None, :]

        whole = constant([[0, 0, stride * columns, stride * rows]], means) - 0.5
        maps, inside = region_maps(batch.joints, whole, (columns, rows), LOCATION_SIGMA)
        used = inside & batch.labelled & positive.any(1, keepdim=True)
        peaks = own.detach().flatten(2).argmax(2)
        found = middles(torch.stack([peaks % columns, peaks // columns], 2), stride)
        # A joint beyond the crop would be in view in a whole picture.
        found = found.where(inside[..., None], means.detach())
        return location_loss(own, maps, used * self.per_batch(used.sum())), found

    def named_channels(self) -> list[Channels]:
        joints = self.skeleton.joints
        regressed = [*product(joints, "xy"), *product(joints, ["spread"])]
        return [
            Channels(self.network.output, 0, joints),
            Channels(self.network.joints, 0, regressed),
        ]

    def perfect_output(self, crop: Batch) -> tuple[Tensor, Tensor]:
        logits = self.targets.confidences(crop, self.network.stride)[0].logit(1e-6)
        _, rows, columns = crop.map_shape(CELL_STRIDE)
        centres = crop.centres
        places = (centres / CELL_STRIDE).floor().minimum(constant([columns, rows], centres) - 1)
        points, ones = middles(places), torch.ones_like(crop.sizes)[:, None]
        offsets = (crop.joints - points[:, None]) * crop.labelled[..., None]
        box = centres - points, crop.boxes[:, 2:] - crop.boxes[:, :2]
        spreads = MIN_SPREAD * ones.expand_as(crop.labelled)
        people = torch.cat([10 * ones, *box, offsets.flatten(1), spreads], 1)
        channels = people.new_full((rows, columns, people.shape[1]), -math.inf)
        channels[places[:, 1].long(), places[:, 0].long()] = people
        return logits, channels.permute(2, 0, 1)

    def estimator(self, input_size: int, precision: str = "auto") -> OneStageEstimator:
        return OneStageEstimator(
            self.network, self.skeleton, input_size, precision, decoder=self.decoder
        )
