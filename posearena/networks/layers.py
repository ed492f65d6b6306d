"""Small layers that several networks use."""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from posearena.structures.maps import Maps

CONFIDENCE_BIAS = -4.0  # Nearly every cell is background, so start out saying so.


def conv_block(
    inputs: int, outputs: int, kernel: int | tuple[int, int], stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    """Convolution, batch norm and ReLU."""
    rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (rows // 2 * dilation, columns // 2 * dilation)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (rows, columns), stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def output_conv(inputs: int, outputs: int, bias: float = 0.0) -> nn.Conv2d:
    """A linear 1x1 convolution that starts out near `bias` everywhere."""
    layer = nn.Conv2d(inputs, outputs, 1)
    nn.init.normal_(layer.weight, std=0.01)
    assert layer.bias is not None
    nn.init.constant_(layer.bias, bias)
    return layer


def resized(features: Tensor, size: Sequence[int], mode: str = "nearest") -> Tensor:
    """(B, C, *size) features of the same type. CUDA's autocast would resample them in float32."""
    device = features.device.type
    with (
        torch.autocast(device, enabled=False)
        if torch.is_autocast_enabled(device)
        else nullcontext()
    ):
        return nn.functional.interpolate(features, tuple(size), mode=mode)


def resize_like(features: Tensor, other: Tensor) -> Tensor:
    return resized(features, other.shape[-2:])


class Normalise(nn.Module):
    """(B, H, W, 3) uint8 images to standardised (B, 3, H, W) floats, still channels-last."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float] = (0.5,) * 3, std: Sequence[float] = (1,) * 3) -> None:
        super().__init__()
        self.register_buffer("mean", 255.0 * torch.tensor(mean))
        self.register_buffer("std", 255.0 * torch.tensor(std))

    def forward(self, images: Tensor) -> Tensor:
        # Whole rows at a time: broadcasting over three channels would not be vectorised.
        mean, std = (each.repeat(images.shape[2]) for each in (self.mean, self.std))
        return (images.flatten(2) - mean).div_(std).view(images.shape).permute(0, 3, 1, 2)


class SomeFields(nn.Module):
    """A network of `Maps` with only these `channels` of its fields. The weights are shared."""

    def __init__(self, network: nn.Module, channels: slice) -> None:
        super().__init__()
        self.network, self.channels, self.stride = network, channels, network.stride
        self.training = network.training

    def forward(self, images: Tensor) -> list[Maps]:
        return [Maps(logits, fields[:, self.channels]) for logits, fields in self.network(images)]
