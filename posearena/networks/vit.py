"""A plain vision transformer as a trunk. All its layers have one stride, so it has its own neck."""

from collections.abc import Sequence
from typing import Any

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn
from torch.nn import functional

from posearena.networks.layers import conv_block
from posearena.networks.tiles import tiled

STRIDE = 16
DEPTHS = 0.5, 0.75, 1.0  # The blocks whose tokens are read. The middle ones know more of where.
BLOCKS = 3
DROPOUT = 0.25  # Of the tokens' channels. Without it, echoed crops are learnt by heart.


class Tokens(nn.Module):
    """Standardised (B, 3, H, W) images to (B, channels, H / 16, W / 16) tokens of several blocks.

    Images are rescaled so that a patch covers 16 of their pixels, which leaves the pretrained
    filters as they are.

    Args:
        features: timm's `features_only` network.
        side: The input that it was made for. If it takes no other, it sees images in such tiles.
    """

    def __init__(self, features: Any, side: int) -> None:
        super().__init__()
        self.model, blocks = features.model, features.feature_info.info
        self.indices = sorted({round(depth * len(blocks)) - 1 for depth in DEPTHS})
        self.channels = sum(blocks[index]["num_chs"] for index in self.indices)
        self.patch = blocks[-1]["reduction"]
        self.side = None if getattr(self.model, "dynamic_img_size", False) else side

    def forward(self, images: Tensor) -> Tensor:
        if self.patch != STRIDE:
            size = [side // STRIDE * self.patch for side in images.shape[2:]]
            images = functional.interpolate(images, size, mode="bilinear")
        tokens = (each.permute(0, 2, 3, 1) for each in tiled(self._blocks, images, self.side))
        normalised = [functional.layer_norm(each, each.shape[3:]) for each in tokens]
        return torch.cat(normalised, 3).permute(0, 3, 1, 2)

    def _blocks(self, images: Tensor) -> list[Tensor]:
        return self.model.forward_intermediates(images, self.indices, intermediates_only=True)

    def blocks_above(self, name: str) -> int:
        """How many blocks come after the weights of this name."""
        blocks, parts = self.indices[-1] + 1, name.split(".")
        return blocks - (int(parts[2]) + 1 if parts[1] == "blocks" else 0)


class SimplePyramid(nn.Module):
    """Tokens to features of strides 4 to 32, with no top-down path (Li et al. 2022).

    Most of its work is done at the tokens' stride, where it is cheap. Tokens say little of where
    in its patch a joint is, so the finest level also looks at the standardised images.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        wide = 2 * width
        blocks = (BasicBlock(wide, wide) for _ in range(BLOCKS))
        self.mix = nn.Sequential(conv_block(channels, wide, 1), *blocks)
        self.level_8 = nn.Sequential(*_doubling(wide, width), conv_block(width, width, 3))
        self.level_4 = nn.Sequential(*_doubling(width, width))
        thin = width // 2
        self.edges = nn.Sequential(conv_block(3, thin, 7, stride=4), conv_block(thin, thin, 3))
        self.join = conv_block(width + thin, width, 1)
        self.level_16 = conv_block(wide, width, 1)
        self.level_32 = conv_block(width, width, 3, stride=2)

    def forward(self, tokens: Tensor, images: Tensor) -> list[Tensor]:
        mixed = self.mix(functional.dropout2d(tokens, DROPOUT, self.training))
        fine, coarse = self.level_8(mixed), self.level_16(mixed)
        finest = self.join(torch.cat([self.level_4(fine), self.edges(images)], 1))
        return [finest, fine, coarse, self.level_32(coarse)]


def _doubling(inputs: int, outputs: int) -> Sequence[nn.Module]:
    return conv_block(inputs, 4 * outputs, 1), nn.PixelShuffle(2)
