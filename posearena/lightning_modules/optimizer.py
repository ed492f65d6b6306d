"""The optimiser, and a learning rate that follows the share of the budget that is spent."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn

from posearena.errors import InputError, require_positive


@dataclass(frozen=True)
class Optimizer:
    """The rate rises, stays flat, and falls in a line to zero at the budget's end.

    Args:
        learning_rate: The flat rate.
        weight_decay: For weights alone, not biases or norms.
        warm_up: The share of the budget over which the rate rises.
        decay: The share over which it falls. With 0, it does not.
        name: `rmsprop` and `sgd` are the papers'.
        momentum: Of `sgd`.
        drops: A step schedule: from each share of the budget on, the rate has that factor.
    """

    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    warm_up: float = 0.04
    decay: float = 0.6
    name: Literal["adamw", "rmsprop", "sgd"] = "adamw"
    momentum: float = 0.9
    drops: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        require_positive(learning_rate=self.learning_rate, warm_up=self.warm_up)
        if min(self.weight_decay, self.decay, self.momentum) < 0:
            raise InputError("the optimizer's weight_decay, decay and momentum cannot be negative")
        if not all(0 < share < 1 and factor > 0 for share, factor in self.drops):
            raise InputError("each of optimizer.drops is a share from 0 to 1, and a factor above 0")

    def build(self, network: nn.Module, fused: bool = True) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": [p for p in network.parameters() if p.ndim > 1]},
            {"params": [p for p in network.parameters() if p.ndim <= 1], "weight_decay": 0},
        ]
        shared: dict[str, Any] = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        if self.name == "rmsprop":
            return torch.optim.RMSprop(groups, **shared)
        if self.name == "sgd":
            return torch.optim.SGD(groups, momentum=self.momentum, fused=fused, **shared)
        return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=fused, **shared)

    def rate(self, spent: float) -> float:
        """The learning rate when this share of the budget, from 0 to 1, is spent."""
        _, factor = max((drop for drop in self.drops if drop[0] <= spent), default=(0, 1))
        falling = (1 - spent) / self.decay if self.decay else 1
        return self.learning_rate * factor * max(0, min(0.02 + spent / self.warm_up, 1, falling))
