"""Any timm network as a feature pyramid, so that all paradigms can share one trunk."""

from dataclasses import dataclass, field
from typing import Any

import timm
from torch import Tensor, nn

from posearena.errors import InputError
from posearena.networks.layers import Normalise, conv_block, resize_like

PAPER = "paper"


@dataclass(frozen=True)
class Trunk:
    """What turns an image into features.

    Args:
        name: A timm model, such as `resnet18.a1_in1k`, to go under a top-down feature pyramid.
            `paper` is each paradigm's own network.
        width: The features' channels.
        pretrained: Start from timm's weights, which are downloaded once.
        options: Further arguments of that timm architecture.
    """

    name: str = PAPER
    width: int = 64
    pretrained: bool = True
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.width < 8:
            raise InputError(f"trunk.width must be at least 8, not {self.width}")
        # A checkpoint names its trunk, and opening one must not read other files or addresses.
        if self.name != PAPER and (":" in self.name or not timm.is_model(self.architecture)):
            raise InputError(f"timm has no model named {self.name!r}")
        if sources := [key for key in self.options if key.startswith(("pretrained", "checkpoint"))]:
            raise InputError(f"trunk.options cannot set {sources[0]!r}; use --init for own weights")

    @property
    def architecture(self) -> str:
        return self.name.removeprefix("timm/")


def timm_features(trunk: Trunk, **options: Any) -> tuple[Any, Normalise]:
    """The timm network that returns feature maps, and the input scaling that it expects."""
    try:
        network: Any = timm.create_model(
            trunk.architecture, trunk.pretrained, features_only=True, **options, **trunk.options
        )
    except (OSError, RuntimeError, TypeError) as error:
        hint = " Without a network, pass --no-pretrained." if trunk.pretrained else ""
        raise InputError(f"cannot build the trunk {trunk.name!r}: {error}{hint}") from error
    return network, Normalise(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])


class Pyramid(nn.Module):
    """Images to (B, width, H / s, W / s) features for each of `strides`, finest first."""

    strides = (4, 8, 16, 32)

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.width = trunk.width
        self.body, self.normalise = timm_features(trunk)
        reductions = self.body.feature_info.reduction()
        # For each level, the deepest map that is nearest in stride. A plain ViT has only one.
        self.sources = [
            min(reversed(range(len(reductions))), key=lambda i: abs(reductions[i] - stride))
            for stride in self.strides
        ]
        channels = self.body.feature_info.channels()
        self.laterals = nn.ModuleList(
            conv_block(channels[source], trunk.width, 1)[:2] for source in self.sources
        )
        self.blends = nn.ModuleList(conv_block(trunk.width, trunk.width, 3) for _ in self.strides)

    def forward(self, images: Tensor) -> list[Tensor]:
        try:
            features = self.body(self.normalise(images))
        except AssertionError as error:
            raise InputError(
                f"the trunk expects one input size ({error}). Lift that in trunk.options: "
                "dynamic_img_size: true for a ViT, or strict_img_size: false for a Swin"
            ) from error
        if getattr(self.body, "output_fmt", None) == "NHWC":
            features = [feature.permute(0, 3, 1, 2) for feature in features]
        levels: list[Tensor] = []
        for level in reversed(range(len(self.strides))):
            merged = self.laterals[level](features[self.sources[level]])
            size = [side // self.strides[level] for side in images.shape[1:3]]
            if list(merged.shape[-2:]) != size:
                merged = nn.functional.interpolate(merged, size, mode="bilinear")
            if levels:
                merged = merged + resize_like(levels[0], merged)
            levels.insert(0, self.blends[level](merged))
        return levels
