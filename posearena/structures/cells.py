"""What each cell of a one-stage network says of the body around it."""

from typing import Any, NamedTuple, Self

CELL_STRIDE = 8
BOX_CHANNELS = 5  # A score's logit, and a box.


class Cells(NamedTuple):
    """Some cells' channels, as arrays or tensors. Lengths are in input pixels.

    Attributes:
        logits: (...) of the body's score.
        shifts: (..., 2) from the cell's middle to the middle of the body's box.
        sides: (..., 2) that box's width and height.
        offsets: (..., K, 2) from the cell's middle to each joint. K is 0 for a detector.
        spreads: (..., K) the scale of a Laplace distribution of each joint's x, and of its y.
    """

    logits: Any
    shifts: Any
    sides: Any
    offsets: Any
    spreads: Any

    @classmethod
    def of(cls, channels: Any) -> Self:
        """Views of (..., 5 + 3K) channels."""
        count = (channels.shape[-1] - BOX_CHANNELS) // 3
        end = BOX_CHANNELS + 2 * count
        offsets = channels[..., BOX_CHANNELS:end].reshape(*channels.shape[:-1], count, 2)
        shifts, sides = channels[..., 1:3], channels[..., 3:BOX_CHANNELS]
        return cls(channels[..., 0], shifts, sides, offsets, channels[..., end:])


def middles(cells: Any, stride: int = CELL_STRIDE) -> Any:
    """The pixel coordinates of these columns or rows."""
    return stride * cells + (stride - 1) / 2
