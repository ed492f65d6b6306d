"""The losses by which a `CellNetwork` learns to detect bodies."""

from collections.abc import Callable

import torch
from torch import Tensor

from posearena.lightning_modules.losses import confidence_loss
from posearena.structures.cells import CELL_STRIDE
from posearena.targets import Batch
from posearena.targets.assignment import Candidates, score_map
from posearena.targets.boxes import corrections

SCORE_WEIGHT = 4.0  # The focal factor makes that loss small.


def detection_losses(
    batch: Batch,
    channels: Tensor,
    near: Candidates,
    positive: Tensor,
    quality: Tensor,
    per_batch: Callable[[Tensor], Tensor],
) -> dict[str, Tensor]:
    """The (P, S) `positive` candidates learn their body's box, and a score of `quality`.

    Args:
        channels: (B, C, H, W), which `near` was taken from.
    """
    wanted, scale = score_map(batch, near, quality * positive), per_batch(positive.sum())
    weights = (wanted > 0) | batch.background(CELL_STRIDE).any(1, keepdim=True)
    # Padding has no box to be measured in.
    truth = torch.where(positive[..., None], batch.boxes[:, None], near.boxes.detach())
    return {
        "score": SCORE_WEIGHT * confidence_loss(channels[:, :1], wanted, weights * scale),
        "box": (corrections(truth, near.boxes).abs().sum(2) * positive).sum() * scale,
    }
