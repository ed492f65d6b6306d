"""MSPAF (Jin et al. 2017): a multi-stage part affinity network of inception-residual blocks.

The paper gives no layout. Here the blocks of Inception-ResNet-v2 (Szegedy et al. 2017) replace the
7x7 convolutions in the two branches of each of Cao et al.'s stages.
"""

import torch
from torch import Tensor, nn

from posearena.networks.layers import conv_block
from posearena.networks.paf import Stages
from posearena.networks.trunks import PAPER, Trunk

Path = list[tuple[int | tuple[int, int], float]]  # Each convolution's kernel and relative width.

BLOCK_A: list[Path] = [[(1, 1 / 4)], [(1, 1 / 4), (3, 1 / 4)], [(1, 1 / 4), (3, 3 / 8), (3, 1 / 2)]]
BLOCK_B: list[Path] = [[(1, 3 / 8)], [(1, 1 / 4), ((1, 7), 5 / 16), ((7, 1), 3 / 8)]]


class InceptionResidual(nn.Module):
    """ReLU(x + scale * a linear mix of parallel paths)."""

    def __init__(self, width: int, paths: list[Path], scale: float) -> None:
        super().__init__()
        self.scale, self.paths, total = scale, nn.ModuleList(), 0
        for path in paths:
            layers, inputs = nn.Sequential(), width
            for kernel, share in path:
                layers.append(conv_block(inputs, round(share * width), kernel))
                inputs = round(share * width)
            self.paths.append(layers)
            total += inputs
        self.mix = nn.Conv2d(total, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.mix(torch.cat([path(features) for path in self.paths], dim=1))
        return features.add(mixed, alpha=self.scale).relu_()


class MSPAFNetwork(Stages):
    """A later stage's branch has `blocks` A blocks, and then as many B blocks.

    The first stage's has one of each on VGG, and none on a pyramid, which already sees far.
    """

    def __init__(self, trunk: Trunk, outputs: tuple[int, int], stages: int, blocks: int) -> None:
        width = trunk.width

        def body(inputs: int, first: bool) -> tuple[nn.Sequential, int]:
            depth = int(trunk.name == PAPER) if first else blocks
            layers = nn.Sequential(
                conv_block(inputs, width, 1),
                *(InceptionResidual(width, BLOCK_A, 0.17) for _ in range(depth)),
                *(InceptionResidual(width, BLOCK_B, 0.10) for _ in range(depth)),
                conv_block(width, width, 1)[:2],
            )
            return layers, width

        super().__init__(trunk, outputs, stages, body)
