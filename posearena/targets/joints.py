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
    """The E cells near a batch's joints: whose, how high, and their index in (B, H, W, K)."""

    batch: Batch
    stride: int
    people: Tensor
    heights: Tensor
    indices: Tensor

    def confidences(self) -> Tensor:
        """(B, K, H, W) for each joint, the highest of all people's Gaussians."""
        maps = self.zeros()
        maps.view(-1).scatter_reduce_(0, self.indices, self.heights, "amax")
        return maps.permute(0, 3, 1, 2)

    def supervised(self) -> Tensor:
        """(B, K, H, W) where `confidences` hold: near a joint, or on true background."""
        mask = self.batch.background(self.stride)
        mask.permute(0, 2, 3, 1).view(-1).index_fill_(0, self.indices, True)
        return mask

    def zeros(self, *more: int) -> Tensor:
        """(B, H, W, K, *more)."""
        joints = self.batch.joints
        return joints.new_zeros(*self.batch.map_shape(self.stride), joints.shape[1], *more)

    def offsets(self, points: Tensor) -> Tensor:
        """(E, 2) pixels from each cell to its person's row of (P, 2) `points`."""
        _, height, width = self.batch.map_shape(self.stride)
        cells = self.indices // self.batch.joints.shape[1]
        pixels = torch.stack([cells % width, cells // width % height], 1) * self.stride
        return points.index_select(0, self.people) - pixels - (self.stride - 1) / 2

    def highest(self) -> "Splats":
        """Each cell once, for the person whose Gaussian is highest there."""
        # Positive floats sort as their bits do. A stable sort breaks ties alike on every device.
        keys, order = (self.indices << 30 | self.heights.view(torch.int32)).sort(stable=True)
        lasts = order[(keys >> 30).diff(append=keys.new_tensor([-1])) != 0]
        return Splats(self.batch, self.stride, *(part.index_select(0, lasts) for part in self[2:]))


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
        return self.splats(batch, stride).confidences()

    def centroids(self, batch: Batch) -> Tensor:
        """(P, 2) each person's mean labelled joint, in pixels."""
        labelled = batch.labelled[..., None]
        centroids = (batch.joints * labelled).sum(1) / labelled.sum(1).clamp(min=1)
        return _nudged(centroids, batch.owners, self.nudge) if self.nudge else centroids

    def votes(self, splats: Splats) -> Votes:
        """The cells near joints, each with its offset to a centroid.

        A cell belongs to the one person whose Gaussian is highest there: an average would point
        between two people. Its weight is that height over the person's size.
        """
        owned, batch = splats.highest(), splats.batch
        sizes = batch.sizes.clamp(min=4 * splats.stride).index_select(0, owned.people)
        return Votes(owned.indices, owned.offsets(self.centroids(batch)), owned.heights / sizes)

    def centroid_offsets(self, batch: Batch, stride: int) -> tuple[Tensor, Tensor]:
        """`votes` as maps: (B, 2K, H, W) offsets, and (B, K, H, W) weights, 0 with no owner."""
        splats = self.splats(batch, stride)
        votes, offsets, weights = self.votes(splats), splats.zeros(2), splats.zeros()
        offsets.view(-1, 2)[votes.indices] = votes.offsets
        weights.view(-1)[votes.indices] = votes.weights
        return offsets.flatten(3).permute(0, 3, 1, 2), weights.permute(0, 3, 1, 2)

    def averaged_offsets(self, batch: Batch, stride: int) -> tuple[Tensor, Tensor]:
        """The paper's (B, 2K, H, W) offsets, and (B, K, H, W) which cells are near a joint.

        A cell within 7 pixels of a joint has the mean of those people's offsets. Others have 0.
        """
        sigma = PAPER_RADIUS / REACH / stride
        discs = replace(self, min_sigma=sigma, max_sigma=sigma).splats(batch, stride)
        counts, offsets, indices = discs.zeros(), discs.zeros(2), discs.indices
        counts.view(-1).index_add_(0, indices, counts.new_ones(len(indices)))
        shares = discs.offsets(self.centroids(batch)) / counts.take(indices)[:, None]
        offsets.view(-1, 2).index_add_(0, indices, shares)
        return offsets.flatten(3).permute(0, 3, 1, 2), counts.permute(0, 3, 1, 2) > 0

    def splats(self, batch: Batch, stride: int) -> Splats:
        people, joints = batch.labelled.nonzero(as_tuple=True)
        (_, height, width), count = batch.map_shape(stride), batch.labelled.shape[1]
        centres = batch.cells(stride)[people, joints, :, None]
        sigmas = (self.sigma * batch.sizes[people] / stride).clamp(self.min_sigma, self.max_sigma)
        radius = round(REACH * self.max_sigma)
        # The columns and the rows around each joint, whose sums give all of its cells.
        lines = centres.round() + torch.arange(-radius, radius + 1, device=centres.device)
        outside = (lines < 0) | (lines >= lines.new_tensor([[width], [height]]))
        distances = ((lines - centres) / sigmas[:, None, None]).masked_fill(outside, torch.inf)
        across, down = distances.square().unbind(1)
        squares = down[:, :, None] + across[:, None]
        owner, row, column = (squares <= REACH**2).nonzero(as_tuple=True)
        x, y = lines.long().unbind(1)
        firsts = (batch.owners[people, None] * height + y) * width * count + joints[:, None]
        indices = firsts[owner, row] + count * x[owner, column]
        heights = squares[owner, row, column].div_(-2).exp_()
        return Splats(batch, stride, people.index_select(0, owner), heights, indices)


def _nudged(centroids: Tensor, owners: Tensor, distance: float) -> Tensor:
    """Move each of two (P, 2) centroids of one crop by half of what they lack of `distance`."""
    order = torch.arange(len(owners), device=owners.device)
    gaps = centroids[:, None] - centroids
    gaps[..., 0] += 1e-3 * (order[:, None] - order)  # Equal centroids part sideways.
    lacking = (distance - gaps.norm(dim=-1)).clamp(min=0) * (owners[:, None] == owners)
    return centroids + (torch.nn.functional.normalize(gaps, dim=-1) * lacking[..., None]).sum(1) / 2
