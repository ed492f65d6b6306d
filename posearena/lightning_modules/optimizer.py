"""The optimiser, and a learning rate that follows the share of the budget that is spent."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import torch
from torch import Tensor, nn

from posearena.errors import InputError, require_positive
from posearena.lightning_modules.muon import SIDES, Muon, shorter_side
from posearena.networks.vit import Tokens

BETAS = (0.9, 0.99)
BODY = "trunk.body."  # The start of the names of a timm trunk's own weights.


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
        transformer_rate: A further factor for a trunk that has attention.
        layer_decay: And one for each block of a plain ViT that follows a layer.
        wide_rate: The factor for any other matrix that is too large for Muon, and so gets AdamW.
    """

    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    warm_up: float = 0.04
    decay: float = 0.6
    name: Literal["muon", "adamw", "rmsprop", "sgd"] = "muon"
    momentum: float = 0.9
    drops: tuple[tuple[float, float], ...] = ()
    trunk_rate: float = 1.0
    transformer_rate: float = 0.1
    layer_decay: float = 0.8
    wide_rate: float = 0.2

    def __post_init__(self) -> None:
        rates = "learning_rate", "trunk_rate", "transformer_rate", "wide_rate", "layer_decay"
        require_positive(**{name: getattr(self, name) for name in ("warm_up", *rates)})
        if min(self.weight_decay, self.decay, self.momentum) < 0:
            raise InputError("the optimizer's weight_decay, decay and momentum cannot be negative")
        if not all(0 < share < 1 and factor > 0 for share, factor in self.drops):
            raise InputError("each of optimizer.drops is a share from 0 to 1, and a factor above 0")

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        """Each group's `factor`, where it has one, multiplies `rate`."""
        groups: dict[tuple[float, bool], dict[str, Any]] = {}
        factors = self._factors(network)
        for factor, decays in product((1, self.trunk_rate, *factors.values()), (True, False)):
            decay = self.weight_decay * decays
            groups[factor, decays] = {"params": [], "factor": factor, "weight_decay": decay}
        for weights, factor in factors.items():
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

    def _factors(self, network: nn.Module) -> dict[Tensor, float]:
        """Of each weight tensor's rate."""
        named, factors = dict(network.named_parameters()), dict[Tensor, float]()
        attends = any(name.startswith(BODY) and ".attn." in name for name in named)
        for name, weights in named.items():
            factor = self.trunk_rate if name.startswith(BODY) else 1
            if name.startswith(BODY) and attends:
                factor *= self.transformer_rate
                if isinstance(body := network.get_submodule(BODY[:-1]), Tokens):
                    factor *= self.layer_decay ** body.blocks_above(name.removeprefix(BODY))
            elif self.name == "muon" and shorter_side(weights) >= SIDES.stop:
                factor *= self.wide_rate
            factors[weights] = factor
        return factors

    def rate(self, spent: float) -> float:
        """The learning rate when this share of the budget, from 0 to 1, is spent."""
        _, factor = max((drop for drop in self.drops if drop[0] <= spent), default=(0, 1))
        falling = (1 - spent) / self.decay if self.decay else 1
        return self.learning_rate * factor * max(0, min(0.02 + spent / self.warm_up, 1, falling))
