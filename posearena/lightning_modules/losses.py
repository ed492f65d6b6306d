"""Losses on maps. Their weights divide by the amount of foreground, a sliver of a map."""

from collections.abc import Iterable
from functools import reduce
from typing import Literal

import torch
from torch import Tensor

from posearena.targets.joints import Votes


def total(losses: Iterable[Tensor]) -> Tensor:
    return reduce(torch.add, losses)


def confidence_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy against soft (B, K, H, W) targets, times the squared error and `weights`.

    That error (Li et al. 2020's quality focal loss) silences the easy background, and the minimum
    stays at the target, so peaks keep their Gaussian shape.
    """
    logits = logits.float()
    entropies = torch.nn.functional.binary_cross_entropy_with_logits(
        logits, targets, reduction="none"
    )
    return ((logits.sigmoid() - targets).square() * entropies * weights).sum()


def squared_confidence_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The papers' loss on (B, K, H, W) confidences: the squared error, summed under `weights`."""
    return ((logits.float().sigmoid() - targets).square() * weights).sum()


ConfidenceLoss = Literal["focal", "squared"]
CONFIDENCE_LOSSES = {"focal": confidence_loss, "squared": squared_confidence_loss}


def offset_loss(offsets: Tensor, votes: Votes) -> Tensor:
    """The weighted L1 error of (B, 2K, H, W) offsets, summed over the cells that vote.

    Unmasked squared error, as in the paper, mostly teaches a network to output zero.
    """
    found = (
        offsets.permute(0, 2, 3, 1).reshape(-1, 2).gather(0, votes.indices[:, None].expand(-1, 2))
    )
    return ((found - votes.offsets).abs() * votes.weights[:, None]).sum()


def field_loss(fields: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The squared error of (B, 2L, H, W) fields, summed under (B, L, H, W) weights."""
    errors = (fields.float() - targets).square()
    return ((errors[:, 0::2] + errors[:, 1::2]) * weights).sum()


def location_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy of a softmax over each of (R, K, H, W) maps, summed under (R, K) weights."""
    logits = logits.to(torch.float32, memory_format=torch.contiguous_format).flatten(2)
    targets = targets.flatten(2)
    return (-(targets * logits.log_softmax(2)).sum(2) / targets.sum(2) * weights).sum()
