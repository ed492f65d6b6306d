"""Cao et al.'s (2017) network: stages that each predict confidences and part affinity fields."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from posearena.errors import require_positive
from posearena.networks.layers import CONFIDENCE_BIAS, conv_block, output_conv, resize_like
from posearena.networks.trunks import PAPER, Pyramid, Trunk, timm_features
from posearena.structures.maps import Maps

Body = Callable[[int, bool], tuple[nn.Sequential, int]]
"""From a branch's input width, and whether it is the first stage's: its layers and their width.

The layers open with a block whose first module is a convolution, and end before their last ReLU.
"""


class Branch(nn.Module):
    """One prediction of one stage. The blocks run at stride 8, where they are cheap."""

    def __init__(self, blocks: nn.Sequential, width: int, outputs: int, bias: float) -> None:
        super().__init__()
        self.blocks, self.output = blocks, output_conv(width, outputs, bias)

    def forward(self, features: Tensor, detail: Tensor | None) -> Tensor:
        hidden = self.blocks(features)
        if detail is not None:
            hidden = resize_like(hidden, detail) + detail
        return self.output(hidden.relu_())


class VGGFeatures(nn.Module):
    """Cao et al.'s trunk: VGG-19's first ten convolutions and two more, at stride 8."""

    def __init__(self, width: int, pretrained: bool) -> None:
        super().__init__()
        # timm builds the classifier and drops it. Its 120 million weights take seconds to draw.
        options = {} if pretrained else {"mlp_ratio": 1 / 4096, "num_classes": 0}
        vgg, normalise = timm_features(Trunk("vgg19.tv_in1k", pretrained=pretrained), **options)
        ten = list(vgg.children())[:23]
        self.layers = nn.Sequential(
            normalise, *ten, conv_block(512, 2 * width, 3), conv_block(2 * width, width, 3)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.layers(images)]


class Stages(nn.Module):
    """Each stage reads the trunk's features and the previous stage's two predictions.

    Returns each stage's `Maps`: at stride 8 on VGG, and at stride 4 on a pyramid, whose finest
    level adds the detail. `outputs` are the numbers of confidence and of field channels.
    """

    def __init__(self, trunk: Trunk, outputs: tuple[int, int], stages: int, body: Body) -> None:
        super().__init__()
        require_positive(stages=stages)
        width, own = trunk.width, trunk.name == PAPER
        self.trunk = VGGFeatures(width, trunk.pretrained) if own else Pyramid(trunk)
        self.width, self.stride = width, 8 if own else 4
        self.confidence, self.affinity = nn.ModuleList(), nn.ModuleList()
        for stage in range(stages):
            inputs = width + sum(outputs) if stage else width
            self.confidence.append(Branch(*body(inputs, not stage), outputs[0], CONFIDENCE_BIAS))
            self.affinity.append(Branch(*body(inputs, not stage), outputs[1], 0))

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


class PAFNetwork(Stages):
    """A later stage's branch is `layers` 7x7 convolutions and a 1x1.

    The first stage's is three 3x3 and a wide 1x1 on VGG. On a pyramid, which already sees far, it
    is two 1x1, as MSPAF's is, so that the two networks differ only in their later stages.
    """

    def __init__(
        self, trunk: Trunk, outputs: tuple[int, int], stages: int, layers: int, batch_norm: bool
    ) -> None:
        require_positive(layers=layers)
        width, block = trunk.width, conv_block if batch_norm else _plain_block

        def body(inputs: int, first: bool) -> tuple[nn.Sequential, int]:
            kernels, hidden = [7] * layers, width
            if first:
                kernels, hidden = ([3] * 3, 4 * width) if trunk.name == PAPER else ([1], width)
            blocks = [block(width if n else inputs, width, k) for n, k in enumerate(kernels)]
            return nn.Sequential(*blocks, block(width, hidden, 1)[:-1]), hidden

        super().__init__(trunk, outputs, stages, body)


def _plain_block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    nn.init.kaiming_normal_(convolution.weight)  # Without a norm, torch's default would fade out.
    return nn.Sequential(convolution, nn.ReLU(inplace=True))
