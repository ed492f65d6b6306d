"""PyraNet (Yang et al. 2017): its residual module, and its host, Newell et al.'s hourglass."""

from torch import Tensor, nn

from posearena.networks.hourglass import Block, Bottleneck, activation
from posearena.networks.layers import conv_block, resize_like, resized

SCALES = [2 ** (-level / 4) for level in range(1, 5)]
COARSEST, COARSEST_WITH_PYRAMIDS = 64, 16  # Strides


class PyramidResidual(nn.Module):
    """A bottleneck, beside which a narrow path filters its features at four smaller scales.

    The authors pool over random windows. These are fixed, so that an image has one prediction.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half, narrow = outputs // 2, max(1, outputs // 9)
        self.main = nn.Sequential(
            activation(inputs), conv_block(inputs, half, 1), nn.Conv2d(half, half, 3, padding=1)
        )
        self.narrow = nn.Sequential(activation(inputs), conv_block(inputs, narrow, 1))
        self.levels = nn.ModuleList(nn.Conv2d(narrow, narrow, 3, padding=1) for _ in SCALES)
        self.widen = nn.Sequential(activation(narrow), nn.Conv2d(narrow, half, 1))
        self.finish = nn.Sequential(activation(half), nn.Conv2d(half, outputs, 1))
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        narrow, size, levels = self.narrow(features), features.shape[-2:], []
        for scale, level in zip(SCALES, self.levels, strict=True):
            smaller = [max(1, int(scale * side)) for side in size]
            filtered = level(nn.functional.adaptive_max_pool2d(narrow, smaller))
            levels.append(resized(filtered, size, "bilinear"))
        return self.finish(self.main(features) + self.widen(sum(levels))) + self.shortcut(features)


class NestedHourglass(nn.Module):
    """A block on the features at `stride`, added to what a smaller hourglass makes of them.

    `block` serves strides up to 16, and plain bottlenecks the rest.
    """

    def __init__(self, width: int, block: Block, stride: int = 4) -> None:
        super().__init__()
        fine, coarse = (
            block if each <= COARSEST_WITH_PYRAMIDS else Bottleneck for each in (stride, 2 * stride)
        )
        innermost = 2 * stride == COARSEST
        self.skip = fine(width, width)
        self.inner = nn.Sequential(
            nn.MaxPool2d(2, ceil_mode=True),
            coarse(width, width),
            coarse(width, width) if innermost else NestedHourglass(width, block, 2 * stride),
            coarse(width, width),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.skip(features) + resize_like(self.inner(features), features)
