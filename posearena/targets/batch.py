"""A batch of training crops and their labels."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import torch
from torch import Tensor

MASK_STRIDE = 4


class Batch(NamedTuple):
    """B crops with P people in all. Coordinates are pixels of a person's own crop.

    Attributes:
        images: (B, H, W, 3) uint8 RGB.
        ignored: (B, H / 4, W / 4) True on crowds and unlabelled people, where no loss applies.
        annotated: (B, K) False for a joint that a crop's dataset does not label.
        owners: (P,) each person's crop.
        joints: (P, K, 2), which may lie outside the crop.
        labelled: (P, K) bool. Only a detector's crops have people with none.
        boxes: (P, 4), clipped to the crop.
        sizes: (P,) the square root of a person's area.
    """

    images: Tensor
    ignored: Tensor
    annotated: Tensor
    owners: Tensor
    joints: Tensor
    labelled: Tensor
    boxes: Tensor
    sizes: Tensor

    @classmethod
    def collate(cls, crops: Sequence[Self]) -> Self:
        """Join batches."""
        firsts = accumulate((len(each.images) for each in crops), initial=0)
        owners = torch.cat([each.owners + n for each, n in zip(crops, firsts, strict=False)])
        return cls(*map(torch.cat, zip(*crops, strict=True)))._replace(owners=owners)

    def padded(self, count: int) -> Self:
        """With `count` people. The added ones have no joint and no box, and teach nothing."""
        more = count - len(self.owners)
        people = (torch.cat([part, part.new_zeros(more, *part.shape[1:])]) for part in self[3:])
        return type(self)(*self[:3], *people)

    def alternating(self) -> tuple["Batch", "Batch"]:
        """The even crops and the odd ones. Each has all P rows, the other's people as padding."""
        owners, odd = self.owners // 2, self.owners[:, None] % 2 == 1

        def half(first: int, own: Tensor) -> Batch:
            images, ignored, annotated = (part[first::2] for part in self[:3])
            people = owners, self.joints, self.labelled & own, self.boxes, self.sizes
            return Batch(images, ignored, annotated, *people)

        return half(0, ~odd), half(1, odd)

    @property
    def centres(self) -> Tensor:
        """(P, 2) the middles of the boxes."""
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def has_box(self) -> Tensor:
        """(P,) False for padding."""
        return self.boxes[:, 2] > self.boxes[:, 0]

    def map_shape(self, stride: int) -> tuple[int, int, int]:
        """(B, H, W) of a map of this stride."""
        count, height, width, _ = self.images.shape
        return count, height // stride, width // stride

    def cells(self, stride: int) -> Tensor:
        """(P, K, 2) the joints, in cells of a map of this stride."""
        return (self.joints - (stride - 1) / 2) / stride

    def background(self, stride: int, limbs: Tensor | None = None) -> Tensor:
        """(B, K, H, W) True where having no label means that there is no joint.

        With (L, 2) `limbs`, it is (B, L, H, W), and says the same of limbs.
        """
        ignored, (count, height, width) = self.ignored, self.map_shape(stride)
        if stride != MASK_STRIDE:
            ignored = torch.nn.functional.max_pool2d(ignored.float(), stride // MASK_STRIDE) > 0
        annotated = self.annotated if limbs is None else self.annotated[:, limbs].all(-1)
        # Each cell copies its crop's row, or one of False: far quicker on a CPU than broadcasting.
        rows = torch.arange(1, count + 1, device=ignored.device)[:, None, None] * ~ignored
        cells = torch.nn.functional.pad(annotated, (0, 0, 1, 0)).index_select(0, rows.flatten())
        return cells.view(count, height, width, -1).permute(0, 3, 1, 2)

    def locate(self, stride: int, people: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """For (..., 2) whole cells of these people's crops: which exist, and their flat indices."""
        _, height, width = self.map_shape(stride)
        x, y = cells.long().unbind(-1)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return inside, (self.owners[people] * height + y) * width + x
