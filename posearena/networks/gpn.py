"""The Generative Partition Network (Nie et al. 2017): confidences and centroid offsets."""

from torch import Tensor, nn

from posearena.errors import require_positive
from posearena.networks.hourglass import Hourglass, hourglass_stem
from posearena.networks.layers import CONFIDENCE_BIAS, Maps, conv_block, output_conv
from posearena.networks.trunks import PAPER, Pyramid, Trunk

# The paper divides offsets by the input's diagonal, which would tie a model to one input size.
OFFSET_UNIT = 32.0  # Pixels


class Branch(nn.Module):
    """One prediction from a stack's features, and what that adds to the next stack's input."""

    def __init__(self, width: int, outputs: int, bias: float, last: bool) -> None:
        super().__init__()
        self.hidden, self.output = conv_block(width, width, 1), output_conv(width, outputs, bias)
        self.onward = (
            None if last else nn.ModuleList(output_conv(n, width) for n in (width, outputs))
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor | int]:
        hidden = self.hidden(features)
        output = self.output(hidden)
        return output, self.onward[0](hidden) + self.onward[1](output) if self.onward else 0


class GPNNetwork(nn.Module):
    """Stacked hourglasses. A timm trunk replaces the stem and the first of them.

    Returns each stack's `Maps` at stride 4, whose 2K fields are offsets in pixels.
    """

    stride = 4

    def __init__(self, num_joints: int, trunk: Trunk, stacks: int) -> None:
        super().__init__()
        require_positive(stacks=stacks)
        width, own = trunk.width, trunk.name == PAPER
        self.trunk = hourglass_stem(width) if own else Pyramid(trunk)
        self.hourglasses = nn.ModuleList(
            Hourglass(width) if own or n else nn.Identity() for n in range(stacks)
        )
        last = [n == stacks - 1 for n in range(stacks)]
        self.confidence = nn.ModuleList(Branch(width, num_joints, CONFIDENCE_BIAS, x) for x in last)
        self.regression = nn.ModuleList(Branch(width, 2 * num_joints, 0, x) for x in last)

    def forward(self, images: Tensor) -> list[Maps]:
        features = self.trunk(images)[0] if isinstance(self.trunk, Pyramid) else self.trunk(images)
        stages = []
        for stack, hourglass in enumerate(self.hourglasses):
            seen = hourglass(features)
            logits, from_confidence = self.confidence[stack](seen)
            offsets, from_regression = self.regression[stack](seen)
            stages.append(Maps(logits, offsets * OFFSET_UNIT))
            if stack + 1 < len(self.hourglasses):
                features = features + from_confidence + from_regression
        return stages
