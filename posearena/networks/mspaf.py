"""MSPAF (Jin et al. 2017): a multi-stage part affinity network of inception-residual blocks.

The paper gives no layout. Here the blocks of Inception-ResNet-v2 (Szegedy et al. 2017) replace the
7x7 convolutions in the two branches of each of Cao et al.'s stages.
"""

import torch
from torch import Tensor, nn

from posearena.errors import require_positive
from posearena.networks.layers import CONFIDENCE_BIAS, Maps, conv_block, output_conv, resize_like
from posearena.networks.trunks import PAPER, Pyramid, Trunk, timm_features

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


class Branch(nn.Module):
    """One prediction of one stage. The blocks run at stride 8, where they are cheap."""

    def __init__(self, inputs: int, width: int, outputs: int, blocks: int, bias: float) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            conv_block(inputs, width, 1),
            *(InceptionResidual(width, BLOCK_A, 0.17) for _ in range(blocks)),
            *(InceptionResidual(width, BLOCK_B, 0.10) for _ in range(blocks)),
            conv_block(width, width, 1)[:2],
        )
        self.output = output_conv(width, outputs, bias)

    def forward(self, features: Tensor, detail: Tensor | None) -> Tensor:
        hidden = self.blocks(features)
        if detail is not None:
            hidden = resize_like(hidden, detail) + detail
        return self.output(hidden.relu_())


class VGGFeatures(nn.Module):
    """Cao et al.'s trunk: VGG-19's first ten convolutions and two more, at stride 8."""

    def __init__(self, width: int, pretrained: bool) -> None:
        super().__init__()
        vgg, normalise = timm_features(Trunk("vgg19.tv_in1k", pretrained=pretrained))
        ten = list(vgg.children())[:23]
        self.layers = nn.Sequential(
            normalise, *ten, conv_block(512, 2 * width, 3), conv_block(2 * width, width, 3)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.layers(images)]


class MSPAFNetwork(nn.Module):
    """Each stage reads the trunk's features and the previous stage's two predictions.

    Returns each stage's `Maps`: at stride 8 on VGG, and at stride 4 on a pyramid, whose finest
    level adds the detail. `blocks` is the number of A blocks, and of B blocks, in a later stage's
    branch. The first stage's branches have none on a pyramid, which already sees far.
    """

    def __init__(self, trunk: Trunk, outputs: tuple[int, int], stages: int, blocks: int) -> None:
        super().__init__()
        require_positive(stages=stages)
        width, own = trunk.width, trunk.name == PAPER
        self.trunk = VGGFeatures(width, trunk.pretrained) if own else Pyramid(trunk)
        self.width, self.stride = width, 8 if own else 4
        self.confidence, self.affinity = nn.ModuleList(), nn.ModuleList()
        for stage in range(stages):
            inputs = width + sum(outputs) if stage else width
            depth = blocks if stage else int(own)
            self.confidence.append(Branch(inputs, width, outputs[0], depth, CONFIDENCE_BIAS))
            self.affinity.append(Branch(inputs, width, outputs[1], depth, 0))

    def forward(self, images: Tensor) -> list[Maps]:
        levels = self.trunk(images)
        detail, features = levels[:2] if self.stride == 4 else (None, levels[0])
        stages: list[Maps] = []
        for confidence, affinity in zip(self.confidence, self.affinity, strict=True):
            inputs = features
            if stages:
                logits, fields = (nn.functional.avg_pool2d(m, 8 // self.stride) for m in stages[-1])
                inputs = torch.cat([features, logits.sigmoid(), fields], dim=1)
            stages.append(Maps(confidence(inputs, detail), affinity(inputs, detail)))
        return stages
