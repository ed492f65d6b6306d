"""Which cells answer for which body: those near its middle that describe it best (SimOTA).

Each person has the same number of candidates, so no shape depends on a value.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from posearena.structures.cells import CELL_STRIDE, Cells, middles
from posearena.targets.batch import Batch
from posearena.targets.boxes import overlaps
from posearena.targets.constants import constant

RADIUS = 2  # Cells around a body's middle that may answer for it.
FEWEST, MOST = 6, 12  # Of them that do.
PRIOR_WIDTH = 0.25  # Of the preference for the middle, in box sides.


class Candidates(NamedTuple):
    """S cells for each of P people.

    Attributes:
        indices: (P, S) in a map of (B, H, W).
        points: (P, S, 2) their middles, in pixels.
        cells: What the network says there.
        usable: (P, S) False beyond the map, and for padding.
    """

    indices: Tensor
    points: Tensor
    cells: Cells
    usable: Tensor

    @property
    def boxes(self) -> Tensor:
        """(P, S, 4)."""
        centres, halves = self.points + self.cells.shifts, self.cells.sides / 2
        return torch.cat([centres - halves, centres + halves], 2)

    @property
    def joints(self) -> Tensor:
        """(P, S, K, 2)."""
        return self.points[:, :, None] + self.cells.offsets

    def ious(self, batch: Batch) -> Tensor:
        """(P, S) with the true boxes. It has no gradient."""
        return overlaps(self.boxes.detach(), batch.boxes[:, None])


def candidates(batch: Batch, channels: Tensor) -> Candidates:
    """Of a `CellNetwork`'s (B, C, H, W) channels."""
    steps = range(-RADIUS, RADIUS + 1)
    around = constant([(x, y) for y in steps for x in steps], batch.boxes)
    places = (batch.centres / CELL_STRIDE).floor()[:, None] + around
    people = torch.arange(len(places), device=places.device)[:, None]
    inside, indices = batch.locate(CELL_STRIDE, people, places)
    indices = indices * inside
    rows = channels.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, indices.flatten())
    cells = Cells.of(rows.unflatten(0, indices.shape))
    return Candidates(indices, middles(places), cells, inside & batch.labelled.any(1, keepdim=True))


def assign(batch: Batch, near: Candidates, quality: Tensor) -> Tensor:
    """(P, S) which candidates are positive, given the (P, S) IoU or OKS that each has reached.

    A body gets more cells as they get better. A cell that two want goes to the one that it suits.
    """
    sides = (batch.boxes[:, 2:] - batch.boxes[:, :2]).clamp(min=2 * CELL_STRIDE)
    away = (near.points - batch.centres[:, None]) / (PRIOR_WIDTH * sides[:, None])
    scores = near.cells.logits.detach().sigmoid()
    fit = (quality + 0.05).square() * scores.sqrt() * (-away.square().sum(2) / 2).exp()
    fit = (fit + 1e-20) * near.usable
    count = (quality * near.usable).topk(MOST).values.sum(1).round().clamp(min=FEWEST).long()
    least = fit.topk(MOST).values.gather(1, count[:, None] - 1)
    claims = fit * (fit >= least)
    cells = claims.new_zeros(batch.map_shape(CELL_STRIDE)).flatten()
    best = cells.scatter_reduce_(0, near.indices.flatten(), claims.flatten(), "amax")
    return (claims > 0) & (claims == best.take(near.indices))


def score_map(batch: Batch, near: Candidates, scores: Tensor) -> Tensor:
    """(B, 1, H, W) with (P, S) `scores` at the candidates, and 0 elsewhere."""
    cells = scores.new_zeros(batch.map_shape(CELL_STRIDE))
    cells.view(-1).scatter_reduce_(0, near.indices.flatten(), scores.flatten(), "amax")
    return cells[:, None]


def similarity(batch: Batch, joints: Tensor, sigmas: Tensor) -> Tensor:
    """(P, S) the OKS of each person's (P, S, K, 2) poses, given the joints' (K,) sigmas."""
    spreads = 8 * (batch.sizes.clamp(min=1)[:, None] * sigmas).square()
    errors = (joints - batch.joints[:, None]).square().sum(3) / spreads[:, None]
    labelled = batch.labelled[:, None]
    return ((-errors.clamp(max=20)).exp() * labelled).sum(2) / labelled.sum(2).clamp(min=1)
