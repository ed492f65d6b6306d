"""A network in which each cell describes the body around it, as in FCOS, YOLO-pose and RTMO."""

import torch
from torch import Tensor, nn

from posearena.networks.layers import CONFIDENCE_BIAS, conv_block, output_conv
from posearena.networks.trunks import Pyramid, Trunk
from posearena.structures.cells import CELL_STRIDE

USUAL_SIDE = 64.0  # Pixels. An untrained cell's box has it.
MAX_LOG = 5.0  # Of a side over that.
USUAL_SPREAD, MIN_SPREAD = 0.15, 1.0  # In body sizes, and in pixels.


class CellNetwork(nn.Module):
    """Returns (B, K, H / 4, W / 4) logits of joints, and (B, C, H / 8, W / 8) `Cells` channels.

    Args:
        regressed: Whether the cells place their bodies' joints, or only their boxes.
    """

    stride = 4

    def __init__(self, num_joints: int, trunk: Trunk, regressed: bool) -> None:
        super().__init__()
        width = trunk.width
        self.trunk, self.regressed = Pyramid(trunk.or_resnet_50()), num_joints * regressed
        self.hidden = conv_block(width, width, 1) if regressed else nn.Identity()
        self.output = output_conv(width, num_joints, CONFIDENCE_BIAS)
        wide = 2 * width if regressed else width
        self.tower = nn.Sequential(
            conv_block(width, width, 3), conv_block(width, wide, 3, dilation=2)
        )
        self.score = output_conv(wide, 1, CONFIDENCE_BIAS)
        self.box = output_conv(wide, 4)
        self.joints = output_conv(wide, 3 * num_joints) if regressed else None

    def forward(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        fine, coarse, *_ = self.trunk(images)
        return [(self.output(self.hidden(fine)), self.cells(coarse))]

    def cells(self, features: Tensor) -> Tensor:
        """From the pyramid's level of stride 8."""
        seen = self.tower(features)
        shifts, logs = self.box(seen).float().split(2, 1)
        sides = USUAL_SIDE * logs.clamp(max=MAX_LOG).exp()
        channels = [self.score(seen).float(), CELL_STRIDE * shifts, sides]
        if self.joints:
            # In body sizes, so that one pose has the same outputs at any scale.
            size = sides.detach().amax(1, keepdim=True)
            offsets, spreads = self.joints(seen).float().split(2 * self.regressed, 1)
            spreads = MIN_SPREAD + USUAL_SPREAD * size * spreads.clamp(max=MAX_LOG).exp()
            channels += [size * offsets / 2, spreads]
        return torch.cat(channels, 1)
