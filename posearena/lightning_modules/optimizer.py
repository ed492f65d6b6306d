"""The optimiser, and a learning rate that follows the share of the budget that is spent."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from posearena.errors import InputError


@dataclass(frozen=True)
class Optimizer:
    """AdamW. The rate rises, stays flat, and falls in a line to zero at the budget's end.

    Args:
        learning_rate: The flat rate.
        weight_decay: For weights alone, not biases or norms.
        warm_up: The share of the budget over which the rate rises.
        decay: The share over which it falls.
    """

    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    warm_up: float = 0.04
    decay: float = 0.6

    def __post_init__(self) -> None:
        if min(self.learning_rate, self.warm_up, self.decay) <= 0 or self.weight_decay < 0:
            raise InputError("the optimizer's learning_rate, warm_up and decay must be above 0")

    def build(self, network: nn.Module, fused: bool = True) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": [p for p in network.parameters() if p.ndim > 1]},
            {"params": [p for p in network.parameters() if p.ndim <= 1], "weight_decay": 0},
        ]
        return torch.optim.AdamW(
            groups, self.learning_rate, (0.9, 0.99), weight_decay=self.weight_decay, fused=fused
        )

    def rate(self, spent: float) -> float:
        """The learning rate when this share of the budget, from 0 to 1, is spent."""
        return self.learning_rate * max(
            0, min(0.02 + spent / self.warm_up, 1, (1 - spent) / self.decay)
        )
