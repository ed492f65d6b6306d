"""Networks that find the joints of the one person in a crop."""

from torch import Tensor, nn

from posearena.errors import InputError, require_positive
from posearena.networks.hourglass import Bottleneck, Branch, activation, hourglass_stem
from posearena.networks.layers import conv_block, output_conv
from posearena.networks.pyranet import NestedHourglass, PyramidResidual
from posearena.networks.trunks import PAPER, Pyramid, Trunk


class SinglePersonNetwork(nn.Module):
    """Stacked hourglasses. A timm trunk replaces the stem and the first of them.

    With `prm`, pyramid residual modules replace their bottlenecks, which makes PyraNet.
    Returns each stack's (B, K, H / 4, W / 4) logits of where each joint is.
    """

    stride = 4

    def __init__(self, num_joints: int, trunk: Trunk, stacks: int = 1, prm: bool = False) -> None:
        super().__init__()
        require_positive(stacks=stacks)
        width, own = trunk.width, trunk.name == PAPER
        bare = stacks == 1 and not own
        if prm and bare:
            raise InputError("prm needs an hourglass: set trunk.name to paper, or stacks above 1")
        block = PyramidResidual if prm else Bottleneck
        self.trunk = hourglass_stem(width, block) if own else Pyramid(trunk)
        self.hourglasses = nn.ModuleList(
            nn.Sequential(NestedHourglass(width, block), block(width, width), activation(width))
            if own or n
            else nn.Identity()
            for n in range(stacks)
        )
        self.earlier = nn.ModuleList(Branch(width, num_joints, 0, False) for _ in range(stacks - 1))
        self.hidden = nn.Identity() if bare else conv_block(width, width, 1)
        self.output = output_conv(width, num_joints)

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.trunk(images)[0] if isinstance(self.trunk, Pyramid) else self.trunk(images)
        stacks = []
        for hourglass, branch in zip(self.hourglasses, self.earlier, strict=False):
            logits, features = branch(hourglass(features), features)
            stacks.append(logits)
        return [*stacks, self.output(self.hidden(self.hourglasses[-1](features)))]
