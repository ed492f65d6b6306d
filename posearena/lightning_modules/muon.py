"""Muon (Jordan et al. 2024): momentum whose update to each weight matrix is made orthogonal.

Every direction of a layer then learns at one pace, which takes far fewer steps than AdamW.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from posearena.inference.hardware import AUTOCAST_TYPES, choose_precision

MOMENTUM = 0.9
# The shorter side of a matrix that is made orthogonal. Above these, that costs more than it saves.
SIDES = range(8, 257)
# Of the quintic that pushes singular values towards 1.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315
ITERATIONS = 5
ADAM_SIZE = 0.2  # The usual root mean square of AdamW's update, so that the two share a rate.


def orthogonal(matrix: Tensor) -> Tensor:
    """This (R, C) matrix with all its singular values near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonal(matrix.T).T
    dtype = AUTOCAST_TYPES[choose_precision("auto", matrix.device)]
    matrix = (matrix / (matrix.norm() + 1e-12)).to(dtype or matrix.dtype)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=CUBIC, alpha=QUINTIC), matrix, beta=LINEAR
        )
    return matrix


class Muon(torch.optim.AdamW):
    """AdamW takes the biases, the norms and the matrices outside `SIDES`.

    torch's own Muon takes neither those nor convolutions.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # type: ignore[override]
        loss, used = closure() if closure else None, {}
        for group in self.param_groups:
            for weights in group["params"]:
                side = min(len(weights), weights[0].numel()) if weights.ndim > 1 else 1
                if weights.grad is not None and side in SIDES:
                    self._turn(weights, weights.grad, group["lr"], group["weight_decay"])
                    used[weights], weights.grad = weights.grad, None  # AdamW passes it over.
        super().step()
        for weights, gradient in used.items():
            weights.grad = gradient
        return loss

    @torch.no_grad()
    def _turn(self, weights: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        if not (state := self.state[weights]):
            # AdamW expects a step in whatever state it loads.
            state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weights)}
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        ahead = ahead.movedim(1, -1)  # Flattens without a copy, since weights are channels-last.
        update = orthogonal(ahead.flatten(1))
        size = ADAM_SIZE * max(update.shape) ** 0.5
        update = update.reshape(ahead.shape).movedim(-1, 1)
        weights.mul_(1 - rate * decay).add_(update, alpha=-rate * size)
