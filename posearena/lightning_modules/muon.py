"""Muon (Jordan et al. 2024): momentum whose update to each weight matrix is made orthogonal.

Every direction of a layer then learns at one pace, which takes far fewer steps than AdamW.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import batched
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
# Iterations in a row on the small Gram matrix alone. It squares errors, which bfloat16 cannot bear.
FLOAT32_SPAN = 3
ADAM_SIZE = 0.2  # The usual root mean square of AdamW's update, so that the two share a rate.
# The multiply-adds that take as long as starting an iteration's operators does.
CPU_OVERHEAD, GPU_OVERHEAD = 2**22, 2**31

Shape = tuple[int, int]


def orthogonal(matrices: Tensor) -> Tensor:
    """These (N, R, C) matrices with all their singular values near 1, by Newton-Schulz iteration.

    R should be the shorter side. Rows and columns of zeros stay so, and change nothing else.
    """
    matrices = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).add_(1e-12)
    span = FLOAT32_SPAN if matrices.dtype == torch.float32 else 1
    for iterations in batched(range(ITERATIONS), span):
        # Each multiplies by LINEAR + terms. So far, their product is LINEAR ** count + rest.
        gram = matrices.bmm(matrices.mT)
        rest = terms = gram.baddbmm(gram, gram, beta=CUBIC, alpha=QUINTIC)
        for count in range(1, len(iterations)):
            gram = gram.baddbmm(terms, gram, beta=LINEAR)
            gram = gram.baddbmm(gram, terms, beta=LINEAR)
            terms = gram.baddbmm(gram, gram, beta=CUBIC, alpha=QUINTIC)
            rest = rest.baddbmm(terms, rest, beta=LINEAR).add_(terms, alpha=LINEAR**count)
        matrices = matrices.baddbmm(rest, matrices, beta=LINEAR ** len(iterations))
    return matrices


class Updates:
    """Room for the updates of many weight matrices, which are made orthogonal in a few stacks.

    Attributes:
        of: Each weight tensor's update, laid out as channels-last weights are.
    """

    def __init__(self, weights: Sequence[Tensor]) -> None:
        alike = defaultdict(list)
        for each in weights:
            alike[len(each), each[0].numel()].append(each)
        self.of: dict[Tensor, Tensor] = {}
        wide = []
        for shape, members in alike.items():
            block = members[0].new_empty(len(members), *shape)
            for each, update in zip(members, block, strict=True):
                self.of[each] = update.view(each.movedim(1, -1).shape).movedim(-1, 1)
            wide.append(block.mT if shape[0] > shape[1] else block)
        first = weights[0]
        dtype = AUTOCAST_TYPES[choose_precision("auto", first.device)]
        self._stacks = [
            (first.new_zeros(sum(map(len, blocks)), *shape, dtype=dtype), blocks)
            for shape, blocks in _stacks(wide, CPU_OVERHEAD if first.is_cpu else GPU_OVERHEAD)
        ]

    def orthogonalise(self) -> None:
        for stack, blocks in self._stacks:
            for block, corner in zip(blocks, _corners(stack, blocks), strict=True):
                corner.copy_(block)
            for block, corner in zip(blocks, _corners(orthogonal(stack), blocks), strict=True):
                torch.mul(corner, ADAM_SIZE * block.shape[2] ** 0.5, out=block)


def _stacks(blocks: list[Tensor], overhead: int) -> list[tuple[Shape, list[Tensor]]]:
    """(N, R, C) blocks by the shape that they are padded to, which wastes at most `overhead`."""

    def cost(shape: Shape) -> int:
        return shape[0] ** 2 * (2 * shape[1] + shape[0])

    stacks: dict[Shape, list[Tensor]] = defaultdict(list)
    for block in sorted(blocks, key=lambda block: block.shape[1:], reverse=True):
        count, rows, columns = block.shape
        most = cost((rows, columns)) + overhead / count
        roomy = (shape for shape in stacks if shape[1] >= columns and cost(shape) <= most)
        stacks[min(roomy, key=cost, default=(rows, columns))].append(block)
    return list(stacks.items())


def _corners(stack: Tensor, blocks: list[Tensor]) -> list[Tensor]:
    parts = zip(stack.split(list(map(len, blocks))), blocks, strict=True)
    return [part[:, : block.shape[1], : block.shape[2]] for part, block in parts]


class Muon(torch.optim.AdamW):
    """AdamW takes the biases, the norms and the matrices outside `SIDES`.

    torch's own Muon takes neither those nor convolutions, and loops over the rest.
    """

    _updates: Updates | None = None

    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # type: ignore[override]
        loss = closure() if closure else None
        turned = [list(filter(_is_turned, group["params"])) for group in self.param_groups]
        gradients = {weights: weights.grad for group in turned for weights in group}
        if gradients:
            self._turn(turned, gradients)
        for weights in gradients:
            weights.grad = None  # AdamW passes it over.
        super().step()
        for weights, gradient in gradients.items():
            weights.grad = gradient
        return loss

    @torch.no_grad()
    def _turn(self, turned: list[list[Tensor]], gradients: dict[Tensor, Any]) -> None:
        if self._updates is None or self._updates.of.keys() != gradients.keys():
            self._updates = Updates(list(gradients))
        for weights in gradients:
            if not (state := self.state[weights]):
                # AdamW expects a step in whatever state it loads.
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weights)}
        updates, slopes = self._updates.of, list(gradients.values())
        momenta = [self.state[weights]["momentum"] for weights in gradients]
        ahead = [updates[weights] for weights in gradients]
        torch._foreach_lerp_(momenta, slopes, 1 - MOMENTUM)
        torch._foreach_copy_(ahead, slopes)
        torch._foreach_lerp_(ahead, momenta, MOMENTUM)
        self._updates.orthogonalise()
        for group, own in zip(self.param_groups, turned, strict=True):
            if own:
                torch._foreach_mul_(own, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(own, [updates[each] for each in own], alpha=-group["lr"])


def shorter_side(weights: Tensor) -> int:
    """Of a layer's weights as a matrix with a row for each output. A vector's is 1."""
    return min(len(weights), weights.numel() // len(weights)) if weights.ndim else 1


def _is_turned(weights: Tensor) -> bool:
    return weights.grad is not None and shorter_side(weights) in SIDES
