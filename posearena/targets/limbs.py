"""Part affinity fields."""

import torch
from torch import Tensor

from posearena.targets.batch import Batch

HALF_WIDTH = 1.0  # Cells


def affinity_fields(batch: Batch, limbs: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Each limb's unit vector on the cells within one cell of it, averaged where people overlap.

    Args:
        limbs: (L, 2) joint indices. A limb is drawn if both of its ends are labelled.

    Returns:
        (B, 2L, H, W) x and y of each field, and (B, L, H, W) which cells have a limb.
    """
    people, kinds = batch.labelled[:, limbs].all(-1).nonzero(as_tuple=True)
    starts, ends = batch.cells(stride)[people[:, None], limbs[kinds]].unbind(1)
    spans = ends - starts
    lengths = spans.norm(dim=-1).clamp(min=1e-6)
    directions = spans / lengths[:, None]

    # Walk each limb's longer axis a cell at a time, and take the five cells across it.
    steep = spans[:, 1].abs() > spans[:, 0].abs()
    along_axis = torch.stack([~steep, steep], dim=-1).float()
    start, end = (starts * along_axis).sum(-1), (ends * along_axis).sum(-1)
    shape = batch.map_shape(stride)
    first = (torch.minimum(start, end) - HALF_WIDTH).ceil().clamp(min=0)
    last = (torch.maximum(start, end) + HALF_WIDTH).floor().clamp(max=max(shape[1:]))
    counts = (last - first + 1).clamp(min=0).long()
    limb = torch.repeat_interleave(counts)
    position = (
        torch.arange(len(limb), device=limb.device) + (first - counts.cumsum(0) + counts)[limb]
    )
    slopes = (spans / (end - start)[:, None]).nan_to_num(0)
    centres = starts[limb] + slopes[limb] * (position - start[limb])[:, None]
    centres = torch.where(along_axis[limb] > 0, position[:, None], centres.round())
    across = torch.arange(-2, 3, device=limb.device)[:, None] * (1 - along_axis[limb, None])
    cells = centres[:, None] + across

    relative, direction = cells - starts[limb, None], directions[limb, None]
    foot = (relative * direction).sum(-1).clamp(min=0).minimum(lengths[limb, None])
    near = (relative - foot[..., None] * direction).square().sum(-1) <= HALF_WIDTH**2
    inside, indices = batch.locate(stride, people[limb, None], cells)
    rows, columns = (inside & near).nonzero(as_tuple=True)
    limb = limb[rows]
    indices = indices[rows, columns] * len(limbs) + kinds[limb]

    overlaps, fields = spans.new_zeros(*shape, len(limbs)), spans.new_zeros(*shape, len(limbs), 2)
    overlaps.view(-1).index_add_(0, indices, spans.new_ones(len(indices)))
    shares = directions[limb] / overlaps.take(indices)[:, None]
    fields.view(-1, 2).index_put_((indices,), shares, accumulate=True)
    return fields.flatten(3).permute(0, 3, 1, 2), overlaps.permute(0, 3, 1, 2) > 0
