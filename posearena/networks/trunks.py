"""Any timm network as a feature pyramid, so that all paradigms can share one trunk."""

import re
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, Literal, Self

import numpy as np
import timm
import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from posearena.errors import InputError
from posearena.networks.layers import Normalise, conv_block, resize_like, resized
from posearena.networks.memo import Memo
from posearena.networks.tiles import tiled
from posearena.networks.vit import STRIDE, SimplePyramid, Tokens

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
        max_stride: Leave out the timm model's coarser layers, which hold most of its weights. A
            light block of the pyramid's takes their place.
        frozen_stride: Its layers down to this stride, the costliest to train, keep their weights.
            All of a plain ViT's have stride 16.
        neck: `fpn` is the top-down pyramid on the trunk as timm gives it. With `auto`, a plain ViT
            has a `SimplePyramid`, and a trunk that takes one size sees tiles of it.
    """

    name: str = PAPER
    width: int = 64
    pretrained: bool = True
    options: dict[str, Any] = field(default_factory=dict)
    max_stride: Literal[16, 32] = 32
    frozen_stride: Literal[0, 2, 4, 8, 16, 32] = 0
    neck: Literal["auto", "fpn"] = "auto"

    def __post_init__(self) -> None:
        if self.width < 8:
            raise InputError(f"trunk.width must be at least 8, not {self.width}")
        # A checkpoint names its trunk, and opening one must not read other files or addresses.
        if self.name != PAPER and (":" in self.name or not timm.is_model(self.architecture)):
            raise InputError(f"timm has no model named {self.name!r}")
        if sources := [key for key in self.options if key.startswith(("pretrained", "checkpoint"))]:
            raise InputError(f"trunk.options cannot set {sources[0]!r}; use --init for own weights")

    def or_resnet_50(self) -> Self:
        """What `paper` stands for in a paradigm that has no network of its own."""
        return replace(self, name="resnet50.a1_in1k") if self.name == PAPER else self

    @property
    def architecture(self) -> str:
        return self.name.removeprefix("timm/")


def timm_features(trunk: Trunk, **options: Any) -> tuple[Any, Normalise]:
    """The timm network that returns feature maps, and the input scaling that it expects."""
    if _is_swin(trunk):
        options["strict_img_size"] = False
    try:
        network: Any = timm.create_model(
            trunk.architecture, trunk.pretrained, features_only=True, **options | trunk.options
        )
    except (OSError, RuntimeError, TypeError) as error:
        hint = " Without a network, pass --no-pretrained." if trunk.pretrained else ""
        raise InputError(f"cannot build the trunk {trunk.name!r}: {error}{hint}") from error
    return network, Normalise(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])


def _fixed_side(trunk: Trunk) -> int | None:
    """The pixels along a side of the one input that the trunk was made for, if it has one."""
    known = timm.get_pretrained_cfg(trunk.architecture.partition(".")[0])
    if trunk.neck == "fpn" or _is_swin(trunk) or not (known and known.fixed_input_size):
        return None
    known = timm.get_pretrained_cfg(trunk.architecture) or known
    return int(np.max(trunk.options.get("img_size", known.input_size[1:])))


def _is_swin(trunk: Trunk) -> bool:
    """Whether timm can lift its limit on the input's size, and does so by Swin's option."""
    return trunk.architecture.startswith("swin") and "_cr_" not in trunk.architecture


def _vit(trunk: Trunk, side: int) -> tuple[Tokens, Normalise] | None:
    """None unless the trunk is a plain ViT: one whose blocks all have the same stride."""
    with torch.device("meta"):
        outline, _ = timm_features(replace(trunk, pretrained=False))
    if len({block["reduction"] for block in outline.feature_info.info}) > 1:
        return None
    resizable = "dynamic_img_size" in signature(type(outline.model)).parameters
    features, normalise = timm_features(trunk, **{"dynamic_img_size": True} if resizable else {})
    return Tokens(features, side), normalise


def _trimmed_features(trunk: Trunk) -> tuple[Any, Normalise]:
    """`timm_features`, with no layer beyond `max_stride`."""
    maps = timm_features(replace(trunk, pretrained=False))[0].feature_info
    kept = [i for i in maps.out_indices if maps.reduction(i) <= trunk.max_stride]
    if not kept:
        raise InputError(f"{trunk.name} has no features at trunk.max_stride or finer")
    body, normalise = timm_features(trunk, out_indices=kept)
    if stage := maps[kept[-1]].get("stage"):
        del body.blocks[stage:]  # MobileNet and EfficientNet would run them all the same.
    return body, normalise


def _layers_up_to(body: Any, stride: int) -> list[str]:
    """The names of a timm network's parts, up to its last map of at most `stride`."""
    ends = [each["module"] for each in body.feature_info.info if each["reduction"] <= stride]
    if not ends:
        return []
    names = [name for name, _ in body.named_modules() if name]
    # timm wraps some networks and flattens others, which changes their parts' names.
    end = re.compile(rf"(model\.)?{ends[-1].replace('.', '[._]')}")
    last = next((name for name in names if end.fullmatch(name)), None)
    if last is None:
        raise InputError("this trunk's stages have no names, so set trunk.frozen_stride to 0")
    return [*(n for n in names[: names.index(last)] if not last.startswith(f"{n}.")), last]


class Pyramid(nn.Module):
    """Images to (B, width, H / s, W / s) features for each of `strides`, finest first."""

    strides = (4, 8, 16, 32)

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.width, self.simple = trunk.width, None
        self.memo: Memo | None = None
        self.body: Any
        self.side = _fixed_side(trunk)
        if vit := self.side and _vit(trunk, self.side):
            self.body, self.normalise = vit
            self.simple = SimplePyramid(self.body.channels, trunk.width)
            self.frozen = ["model"] * (trunk.frozen_stride >= STRIDE)
        else:
            self._build_top_down(trunk)
            self.frozen = _layers_up_to(self.body, trunk.frozen_stride)
        for name in self.frozen:
            self.body.get_submodule(name).requires_grad_(False)
        self.train()

    def _build_top_down(self, trunk: Trunk) -> None:
        cut = trunk.max_stride < self.strides[-1]
        self.body, self.normalise = _trimmed_features(trunk) if cut else timm_features(trunk)
        reductions, channels = self.body.feature_info.reduction(), self.body.feature_info.channels()
        self.coarsest = None
        if cut:
            wide = 2 * trunk.width
            self.coarsest = nn.Sequential(
                conv_block(channels[-1], wide, 3, stride=2), BasicBlock(wide, wide)
            )
            reductions, channels = [*reductions, 2 * reductions[-1]], [*channels, wide]
        # For each level, the deepest map that is nearest in stride. A plain ViT has only one.
        self.sources = [
            min(reversed(range(len(reductions))), key=lambda i: abs(reductions[i] - stride))
            for stride in self.strides
        ]
        self.laterals = nn.ModuleList(
            conv_block(channels[source], trunk.width, 1)[:2] for source in self.sources
        )
        self.blends = nn.ModuleList(conv_block(trunk.width, trunk.width, 3) for _ in self.strides)

    def remember(self, count: int) -> None:
        """In training on a CPU, keep a frozen ViT's tokens of the last `count` crops."""
        frozen = not any(weights.requires_grad for weights in self.body.parameters())
        self.memo = Memo(count) if count and frozen and self.simple else None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self.frozen:
            self.body.get_submodule(name).eval()
        return self

    def freeze_unused(self) -> None:
        """Freeze the weights that no level depends on, whose gradients DDP would wait for."""
        weights = [each for each in self.parameters() if each.requires_grad]
        modes = {part: part.training for part in self.modules()}
        blank = torch.zeros(1, 64, 64, 3, dtype=torch.uint8, device=self.normalise.mean.device)
        sums = [level.sum() for level in self.eval()(blank)]
        for part, mode in modes.items():
            part.training = mode
        if weights:
            gradients = torch.autograd.grad(torch.stack(sums).sum(), weights, allow_unused=True)
            for each, gradient in zip(weights, gradients, strict=True):
                each.requires_grad_(gradient is not None)

    def forward(self, images: Tensor) -> list[Tensor]:
        if self.simple is None:
            return self._top_down(images)
        memo = self.memo if self.training and images.is_cpu else None
        tokens = memo(self._tokens, images) if memo else self._tokens(images)
        return self.simple(tokens, self.normalise(images))

    def _tokens(self, images: Tensor) -> Tensor:
        return self.body(self.normalise(images))

    def _maps(self, images: Tensor) -> list[Tensor]:
        maps = self.body(images)
        last = getattr(self.body, "output_fmt", None) == "NHWC"
        return [each.permute(0, 3, 1, 2) if last else each for each in maps]

    def _top_down(self, images: Tensor) -> list[Tensor]:
        try:
            features = tiled(self._maps, self.normalise(images), self.side)
        except AssertionError as error:
            raise InputError(f"this trunk cannot take pictures of any size: {error}") from error
        if self.coarsest:
            features = [*features, self.coarsest(features[-1])]
        levels: list[Tensor] = []
        for level in reversed(range(len(self.strides))):
            merged = self.laterals[level](features[self.sources[level]])
            size = [side // self.strides[level] for side in images.shape[1:3]]
            if list(merged.shape[-2:]) != size:
                merged = resized(merged, size, "bilinear")
            if levels:
                merged = merged + resize_like(levels[0], merged)
            levels.insert(0, self.blends[level](merged))
        return levels
