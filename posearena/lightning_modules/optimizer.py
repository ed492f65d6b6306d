"""The optimiser, and a learning rate that follows the share of the budget that is spent."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import torch
from torch import nn

from posearena.errors import InputError, require_positive
from posearena.lightning_modules.muon import Muon

BETAS = (0.9, 0.99)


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
        trunk_rate: The factor on the rate of a timm trunk's own layers.
    """

    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    warm_up: float = 0.04
    decay: float = 0.6
    name: Literal["muon", "adamw", "rmsprop", "sgd"] = "muon"
    momentum: float = 0.9
    drops: tuple[tuple[float, float], ...] = ()
    trunk_rate: float = 1.0

    def __post_init__(self) -> None:
        require_positive(
            learning_rate=self.learning_rate, warm_up=self.warm_up, trunk_rate=self.trunk_rate
        )
        if min(self.weight_decay, self.decay, self.momentum) < 0:
            raise InputError("the optimizer's weight_decay, decay and momentum cannot be negative")
        if not all(0 < share < 1 and factor > 0 for share, factor in self.drops):
            raise InputError("each of optimizer.drops is a share from 0 to 1, and a factor above 0")

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        """Each group's `factor`, where it has one, multiplies `rate`."""
        groups: dict[tuple[float, bool], dict[str, Any]] = {}
        for factor, decays in product((1, self.trunk_rate), (True, False)):
            decay = self.weight_decay * decays
            groups[factor, decays] = {"params": [], "factor": factor, "weight_decay": decay}
        for name, weights in network.named_parameters():
            factor = self.trunk_rate if name.startswith("trunk.body.") else 1
            groups[factor, weights.ndim > 1]["params"].append(weights)
        listed, rate = list(groups.values()), self.learning_rate
        if self.name == "rmsprop":
            return torch.optim.RMSprop(listed, rate)
        # An optimiser that is fused as a whole takes over float16's unscaling. Lightning then
        # cannot clip, and SGD would read unset momentum after skipping its first step.
        listed = [group | {"fused": True} for group in listed]
        if self.name == "sgd":
            return torch.optim.SGD(listed, rate, self.momentum)
        return (Muon if self.name == "muon" else torch.optim.AdamW)(listed, rate, BETAS)

    def rate(self, spent: float) -> float:
        """The learning rate when this share of the budget, from 0 to 1, is spent."""
        _, factor = max((drop for drop in self.drops if drop[0] <= spent), default=(0, 1))
        falling = (1 - spent) / self.decay if self.decay else 1
        return self.learning_rate * factor * max(0, min(0.02 + spent / self.warm_up, 1, falling))
