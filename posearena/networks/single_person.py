"""Networks that find the joints of the one person in a crop."""

from torch import Tensor, nn

from posearena.networks.layers import output_conv
from posearena.networks.trunks import Pyramid, Trunk


class SinglePersonNetwork(nn.Module):
    """Returns each stack's (B, K, H / 4, W / 4) logits of where each joint is."""

    stride = 4

    def __init__(self, num_joints: int, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = Pyramid(trunk)
        self.output = output_conv(trunk.width, num_joints)

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.output(self.trunk(images)[0])]
