"""Part affinity fields."""

import torch
from torch import Tensor

from posearena.targets.batch import Batch
from posearena.targets.constants import constant
from posearena.targets.scatter import mean_vectors

HALF_WIDTH = 1.0  # Cells. Even a diagonal limb then covers no more than three in a column.


def affinity_fields(batch: Batch, limbs: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Each limb's unit vector on the cells within one cell of it, averaged where people overlap.

    Args:
        limbs: (L, 2) joint indices. A limb is drawn if both of its ends are labelled.

    Returns:
        (B, 2L, H, W) x and y of each field, and (B, L, H, W) which cells have a limb.
    """
    count, height, width = batch.map_shape(stride)
    starts, ends = batch.cells(stride)[:, limbs].unbind(2)
    spans = ends - starts
    lengths = spans.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    directions = spans / lengths

    # Walk the map along each limb's longer axis u, and take the three cells across it, in v.
    steep = spans[..., 1:].abs() > spans[..., :1].abs()

    def walked(pairs: Tensor) -> tuple[Tensor, ...]:
        """(P, L, 1, 1) u and v, from x and y."""
        return torch.where(steep, pairs.flip(-1), pairs)[..., None, None].unbind(2)

    (u_start, v_start), (u_unit, v_unit) = walked(starts), walked(directions)
    u_cells, v_cells = walked(constant([width, height], spans))
    u = constant(range(max(height, width)), spans)
    along = u - u_start
    middles = (v_start + along * (v_unit / u_unit).nan_to_num(0)).round()
    v = middles + constant([[-1], [0], [1]], spans)
    across = v - v_start

    foot = (along * u_unit).addcmul(across, v_unit).clamp_(min=0).minimum(lengths[..., None])
    distances = (along - foot * u_unit).square_() + (across - foot * v_unit).square_()
    drawn = batch.labelled[:, limbs].all(-1)[..., None, None] & (u < u_cells)
    on_limb = (distances <= HALF_WIDTH**2) & (v >= 0) & (v < v_cells) & drawn

    u_step, v_step = walked(constant([1, width], spans))
    cells = (u * u_step).addcmul(v, v_step).clamp_(0, height * width - 1).long()
    firsts = constant(range(len(limbs)), limbs) + batch.owners[:, None] * height * width * len(
        limbs
    )
    indices = firsts[..., None, None].add(cells, alpha=len(limbs))
    vectors = directions[..., None, None].unbind(2)
    return mean_vectors((count, height, width, len(limbs)), indices, on_limb, vectors)
