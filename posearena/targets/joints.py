"""Maps around joints: Gaussian confidences, and GPN's offsets to the person's centroid."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from posearena.errors import InputError, require_positive
from posearena.targets.batch import Batch
from posearena.targets.constants import constant
from posearena.targets.scatter import mean_vectors, summed

REACH = 2.5  # Sigmas. A Gaussian is cut off beyond this.
LOWEST = math.exp(-(REACH**2) / 2) * (1 - 1e-6)  # A cell at that very distance is within.
PAPER_RADIUS = 7.0  # Pixels around a joint that have an offset in GPN's paper.


class Gaussians(NamedTuple):
    """The square of S by S cells around each of a batch's joints.

    Attributes:
        lines: (P, K, 2, S) its columns and its rows, held within the map.
        heights: (P, K, S, S), which are 0 beyond `REACH` or the map, and for unlabelled joints.
        indices: (P, K, S, S) in a map of (B, H, W, K).
    """

    batch: Batch
    stride: int
    lines: Tensor
    heights: Tensor
    indices: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        """(B, H, W, K)."""
        return *self.batch.map_shape(self.stride), self.heights.shape[1]

    def confidences(self) -> Tensor:
        """(B, K, H, W) for each joint, the highest of all people's Gaussians."""
        maps = self.heights.new_zeros(self.shape)
        maps.view(-1).scatter_reduce_(0, self.indices.flatten(), self.heights.flatten(), "amax")
        return maps.permute(0, 3, 1, 2)

    def supervised(self) -> Tensor:
        """(B, K, H, W) where `confidences` hold: near a joint, or on true background."""
        mask, near = self.batch.background(self.stride), (self.heights > 0).flatten()
        # CUDA reduces bytes, but not booleans.
        cells = mask.permute(0, 2, 3, 1).view(-1).view(torch.uint8)
        cells.scatter_reduce_(0, self.indices.flatten(), near.view(torch.uint8), "amax")
        return mask

    def offsets(self, points: Tensor) -> Tensor:
        """(P, K, S, S, 2) pixels from each cell to its person's row of (P, 2) `points`."""
        first = points - (self.stride - 1) / 2
        across, down = first[:, None, :, None].sub(self.lines, alpha=self.stride).unbind(2)
        return torch.stack(torch.broadcast_tensors(across[:, :, None], down[..., None]), -1)

    def highest(self) -> Tensor:
        """`heights`, but 0 where another person's are higher. Of equals, the last has the cell."""
        people = torch.arange(len(self.heights), device=self.heights.device)[:, None, None, None]
        # Positive floats sort as their bits do.
        keys = people.add(self.heights.view(torch.int32), alpha=2**30)
        best = keys.new_empty(math.prod(self.shape))
        best.scatter_reduce_(0, self.indices.flatten(), keys.flatten(), "amax", include_self=False)
        return self.heights * (best.take(self.indices) == keys)


class Votes(NamedTuple):
    """E cells: their index in (B, H, W, K), (E, 2) pixels to their centroid, and (E,) weights."""

    indices: Tensor
    offsets: Tensor
    weights: Tensor


@dataclass(frozen=True)
class JointTargets:
    """The Gaussians' width follows a person's size, as the tolerance of a score does.

    Args:
        sigma: As a fraction of the square root of the person's area.
        min_sigma: In cells.
        max_sigma: In cells. Equal bounds give everyone the same width, as the papers do.
        nudge: Centroids that are nearer than this many pixels are pushed that far apart.
    """

    sigma: float = 0.06
    min_sigma: float = 0.8
    max_sigma: float = 2.0
    nudge: float = 0.0

    def __post_init__(self) -> None:
        require_positive(sigma=self.sigma, min_sigma=self.min_sigma, max_sigma=self.max_sigma)
        if not self.nudge >= 0:
            raise InputError(f"nudge must not be negative, unlike {self.nudge}")

    def confidences(self, batch: Batch, stride: int) -> Tensor:
        """(B, K, H, W) for each joint, the highest of all people's Gaussians."""
        return self.gaussians(batch, stride).confidences()

    def centroids(self, batch: Batch) -> Tensor:
        """(P, 2) each person's mean labelled joint, in pixels."""
        labelled = batch.labelled[..., None]
        centroids = (batch.joints * labelled).sum(1) / labelled.sum(1).clamp(min=1)
        return _nudged(centroids, batch, self.nudge) if self.nudge else centroids

    def votes(self, gaussians: Gaussians) -> Votes:
        """The cells near joints, each with its offset to a centroid.

        A cell belongs to the one person whose Gaussian is highest there: an average would point
        between two people. Its weight is that height over the person's size, and 0 for the others.
        """
        batch = gaussians.batch
        sizes = batch.sizes.clamp(min=4 * gaussians.stride)[:, None, None, None]
        offsets = gaussians.offsets(self.centroids(batch)).flatten(0, 3)
        return Votes(gaussians.indices.flatten(), offsets, (gaussians.highest() / sizes).flatten())

    def centroid_offsets(self, batch: Batch, stride: int) -> tuple[Tensor, Tensor]:
        """`votes` as maps: (B, 2K, H, W) offsets, and (B, K, H, W) weights, 0 with no owner."""
        gaussians = self.gaussians(batch, stride)
        indices, offsets, weights = self.votes(gaussians)
        fields, _ = mean_vectors(gaussians.shape, indices, weights > 0, offsets.unbind(1))
        return fields, summed(gaussians.shape, indices, weights).permute(0, 3, 1, 2)

    def averaged_offsets(self, batch: Batch, stride: int) -> tuple[Tensor, Tensor]:
        """The paper's (B, 2K, H, W) offsets, and (B, K, H, W) which cells are near a joint.

        A cell within 7 pixels of a joint has the mean of those people's offsets. Others have 0.
        """
        sigma = PAPER_RADIUS / REACH / stride
        discs = replace(self, min_sigma=sigma, max_sigma=sigma).gaussians(batch, stride)
        offsets = discs.offsets(self.centroids(batch)).unbind(-1)
        return mean_vectors(discs.shape, discs.indices, discs.heights > 0, offsets)

    def gaussians(self, batch: Batch, stride: int) -> Gaussians:
        (_, height, width), count = batch.map_shape(stride), batch.labelled.shape[1]
        centres, radius = batch.cells(stride)[..., None], round(REACH * self.max_sigma)
        sigmas = (batch.sizes * (self.sigma / stride)).clamp(self.min_sigma, self.max_sigma)
        around = centres.round() + constant(range(-radius, radius + 1), centres)
        lines = around.clamp(constant(0, centres), constant([[width - 1], [height - 1]], centres))
        # A Gaussian is the product of its two profiles.
        profiles = ((lines - centres) / sigmas[:, None, None, None]).square_().div_(-2).exp_()
        across, down = (profiles * ((lines == around) & batch.labelled[..., None, None])).unbind(2)
        heights = torch.threshold_(down[..., None] * across[:, :, None], LOWEST, 0)
        x, y = lines.long().unbind(2)
        rows = y.add(batch.owners[:, None, None], alpha=height)
        columns = constant(range(count), x)[:, None].add(x, alpha=count)
        indices = columns[:, :, None].add(rows[..., None], alpha=width * count)
        return Gaussians(batch, stride, lines, heights, indices)


def _nudged(centroids: Tensor, batch: Batch, distance: float) -> Tensor:
    """Move each of two (P, 2) centroids of one crop by half of what they lack of `distance`."""
    order = torch.arange(len(centroids), device=centroids.device)
    owners = batch.owners.where(batch.labelled.any(1), -1)  # Padding pushes nobody.
    gaps = centroids[:, None] - centroids
    gaps[..., 0] += 1e-3 * (order[:, None] - order)  # Equal centroids part sideways.
    lacking = (distance - gaps.norm(dim=-1)).clamp(min=0) * (owners[:, None] == owners)
    return centroids + (torch.nn.functional.normalize(gaps, dim=-1) * lacking[..., None]).sum(1) / 2
