"""Maps around joints: Gaussian confidences, and GPN's offsets to the person's centroid."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from posearena.errors import InputError, require_positive
from posearena.targets.batch import Batch

REACH = 2.5  # Sigmas. A Gaussian is cut off beyond this.
PAPER_RADIUS = 7.0  # Pixels around a joint that have an offset in GPN's paper.


class Splats(NamedTuple):
    """E cells near joints: whose, where (pixels), how high, and their index in (B, H, W, K)."""

    people: Tensor
    pixels: Tensor
    heights: Tensor
    indices: Tensor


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
        return self._highest(batch, stride, self._splats(batch, stride)).permute(0, 3, 1, 2)

    def centroids(self, batch: Batch) -> Tensor:
        """(P, 2) each person's mean labelled joint, in pixels."""
        labelled = batch.labelled[..., None]
        centroids = (batch.joints * labelled).sum(1) / labelled.sum(1).clamp(min=1)
        return _nudged(centroids, batch.owners, self.nudge) if self.nudge else centroids

    def centroid_offsets(self, batch: Batch, stride: int) -> tuple[Tensor, Tensor]:
        """(B, 2K, H, W) pixels from a cell to its person's centroid, and (B, K, H, W) weights.

        A cell belongs to the one person whose Gaussian is highest there: an average would point
        between two people. Its weight is that height over the person's size, and 0 with no owner.
        """
        splats = self._splats(batch, stride)
        highest = self._highest(batch, stride, splats)
        splats = Splats(
            *(column[splats.heights == highest.take(splats.indices)] for column in splats)
        )
        # Break exact ties, so that x and y come from the same person on every device.
        last = torch.zeros_like(highest, dtype=torch.long).view(-1)
        last.scatter_reduce_(0, splats.indices, splats.people, "amax")
        owned = splats.people == last[splats.indices]
        people, pixels, heights, indices = (column[owned] for column in splats)

        offsets, weights = highest.new_zeros(*highest.shape, 2), torch.zeros_like(highest)
        offsets.view(-1, 2)[indices] = self.centroids(batch)[people] - pixels
        weights.view(-1)[indices] = heights / batch.sizes[people].clamp(min=4 * stride)
        return offsets.flatten(3).permute(0, 3, 1, 2), weights.permute(0, 3, 1, 2)

    def averaged_offsets(self, batch: Batch, stride: int) -> tuple[Tensor, Tensor]:
        """The paper's (B, 2K, H, W) offsets, and (B, K, H, W) which cells are near a joint.

        A cell within 7 pixels of a joint has the mean of those people's offsets. Others have 0.
        """
        sigma = PAPER_RADIUS / REACH / stride
        discs = replace(self, min_sigma=sigma, max_sigma=sigma)
        people, pixels, _, indices = discs._splats(batch, stride)
        counts = batch.joints.new_zeros(*batch.map_shape(stride), batch.labelled.shape[1])
        counts.view(-1).index_add_(0, indices, counts.new_ones(len(indices)))
        shares = (self.centroids(batch)[people] - pixels) / counts.take(indices)[:, None]
        offsets = counts.new_zeros(*counts.shape, 2)
        offsets.view(-1, 2).index_add_(0, indices, shares)
        return offsets.flatten(3).permute(0, 3, 1, 2), counts.permute(0, 3, 1, 2) > 0

    def _splats(self, batch: Batch, stride: int) -> Splats:
        people, joints = batch.labelled.nonzero(as_tuple=True)
        centres = batch.cells(stride)[people, joints, None]
        sigmas = (self.sigma * batch.sizes[people] / stride).clamp(self.min_sigma, self.max_sigma)
        radius = round(REACH * self.max_sigma)
        steps = torch.arange(-radius, radius + 1, device=centres.device)
        cells = centres.round() + torch.cartesian_prod(steps, steps)
        squares = (cells - centres).square().sum(-1) / sigmas[:, None].square()
        inside, indices = batch.locate(stride, people[:, None], cells)
        rows, columns = (inside & (squares <= REACH**2)).nonzero(as_tuple=True)
        return Splats(
            people[rows],
            cells[rows, columns] * stride + (stride - 1) / 2,
            torch.exp(-squares[rows, columns] / 2),
            indices[rows, columns] * batch.labelled.shape[1] + joints[rows],
        )

    @staticmethod
    def _highest(batch: Batch, stride: int, splats: Splats) -> Tensor:
        maps = batch.joints.new_zeros(*batch.map_shape(stride), batch.labelled.shape[1])
        maps.view(-1).scatter_reduce_(0, splats.indices, splats.heights, "amax")
        return maps


def _nudged(centroids: Tensor, owners: Tensor, distance: float) -> Tensor:
    """Move each of two (P, 2) centroids of one crop by half of what they lack of `distance`."""
    order = torch.arange(len(owners), device=owners.device)
    gaps = centroids[:, None] - centroids
    gaps[..., 0] += 1e-3 * (order[:, None] - order)  # Equal centroids part sideways.
    lacking = (distance - gaps.norm(dim=-1)).clamp(min=0) * (owners[:, None] == owners)
    return centroids + (torch.nn.functional.normalize(gaps, dim=-1) * lacking[..., None]).sum(1) / 2
