"""The Generative Partition Network (Nie et al. 2017): confidences and centroid offsets."""

import torch
from torch import Tensor, nn

from posearena.errors import require_positive
from posearena.networks.hourglass import Hourglass, branches, hourglass_stem
from posearena.networks.layers import CONFIDENCE_BIAS
from posearena.networks.trunks import PAPER, Pyramid, Trunk
from posearena.structures.maps import Maps

# The paper divides offsets by the input's diagonal, which would tie a model to one input size.
OFFSET_UNIT = 32.0  # Pixels


class GPNNetwork(nn.Module):
    """Stacked hourglasses. A timm trunk replaces the stem and the first of them.

    Returns each stack's `Maps` at stride 4, whose 2K fields are offsets in pixels. With
    `num_limbs`, a third branch appends 2L part affinity fields to those.
    """

    stride = 4

    def __init__(self, num_joints: int, trunk: Trunk, stacks: int, num_limbs: int = 0) -> None:
        super().__init__()
        require_positive(stacks=stacks)
        width, own = trunk.width, trunk.name == PAPER
        self.trunk = hourglass_stem(width) if own else Pyramid(trunk)
        self.hourglasses = nn.ModuleList(
            Hourglass(width) if own or n else nn.Identity() for n in range(stacks)
        )
        self.confidence = branches(stacks, width, num_joints, CONFIDENCE_BIAS)
        self.regression = branches(stacks, width, 2 * num_joints)
        self.affinity = branches(stacks if num_limbs else 0, width, 2 * num_limbs)

    def forward(self, images: Tensor) -> list[Maps]:
        features = self.trunk(images)[0] if isinstance(self.trunk, Pyramid) else self.trunk(images)
        stacks = []
        for stack, hourglass in enumerate(self.hourglasses):
            seen = hourglass(features)
            logits, features = self.confidence[stack](seen, features)
            offsets, features = self.regression[stack](seen, features)
            fields = offsets * OFFSET_UNIT
            if self.affinity:
                affinities, features = self.affinity[stack](seen, features)
                fields = torch.cat([fields, affinities], dim=1)
            stacks.append(Maps(logits, fields))
        return stacks
