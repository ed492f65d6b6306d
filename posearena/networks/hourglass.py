"""The hourglass (Newell et al. 2016), in the form that GPN's authors released."""

from collections.abc import Callable

from torch import Tensor, nn

from posearena.networks.layers import Normalise, conv_block, output_conv, resized

Block = Callable[[int, int], nn.Module]
"""A residual block, from its input and output widths."""


def activation(width: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True))


class Bottleneck(nn.Module):
    """A pre-activation residual block that works at half its output width."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.body = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.ReLU(inplace=True),
            conv_block(inputs, half, 1),
            conv_block(half, half, 3),
            nn.Conv2d(half, outputs, 1),
        )
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.body(features) + self.shortcut(features)


def hourglass_stem(width: int, block: Block = Bottleneck) -> nn.Sequential:
    """Images to (B, width, H / 4, W / 4) features."""
    return nn.Sequential(
        Normalise(),
        conv_block(3, width // 4, 7, stride=2),
        block(width // 4, width // 2),
        nn.MaxPool2d(2),
        block(width // 2, width // 2),
        block(width // 2, width),
    )


class Hourglass(nn.Module):
    """Pools `depth` times and comes back up, adding what it saw on the way down."""

    def __init__(self, width: int, depth: int = 4) -> None:
        super().__init__()
        self.down = nn.ModuleList(Bottleneck(width, width) for _ in range(depth))
        self.bottom = Bottleneck(width, width)
        self.up = nn.ModuleList(Bottleneck(width, width) for _ in range(depth))
        self.finish = activation(width)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            skips.append(block(features))
            features = nn.functional.max_pool2d(skips[-1], 2, ceil_mode=True)
        features = self.bottom(features)
        for block, skip in zip(self.up, reversed(skips), strict=True):
            features = resized(features, skip.shape[-2:], "bilinear")
            features = block(features + skip)
        return self.finish(features)


class Branch(nn.Module):
    """One prediction from a stack's features, which is also fed to the next stack."""

    def __init__(self, width: int, outputs: int, bias: float, last: bool) -> None:
        super().__init__()
        self.hidden, self.output = conv_block(width, width, 1), output_conv(width, outputs, bias)
        self.onward = (
            None if last else nn.ModuleList(output_conv(n, width) for n in (width, outputs))
        )

    def forward(self, seen: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The prediction from what a stack has `seen`, and its input `features` with that added."""
        hidden = self.hidden(seen)
        output = self.output(hidden)
        if self.onward:
            features = features + (self.onward[0](hidden) + self.onward[1](output))
        return output, features


def branches(stacks: int, width: int, outputs: int, bias: float = 0.0) -> nn.ModuleList:
    """The same prediction from each stack."""
    return nn.ModuleList(Branch(width, outputs, bias, n == stacks - 1) for n in range(stacks))
