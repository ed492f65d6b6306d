"""A frozen network's outputs, kept for the crops that come again."""

from collections import OrderedDict
from collections.abc import Callable
from hashlib import sha256

import torch
from torch import Tensor


class Memo:
    """Keeps the outputs for the `capacity` images that were seen last, in half precision.

    An image is known by its pixels, so what is kept cannot go stale, or be lost by a restart.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self._kept = capacity, OrderedDict[bytes, Tensor]()

    def __call__(self, network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        """The network's (B, C, H, W) maps for (B, ...) images on the CPU."""
        keys = [sha256(image.contiguous().numpy().data).digest() for image in images]
        if new := {key: row for row, key in enumerate(keys) if key not in self._kept}:
            maps = network(images[list(new.values())]).permute(0, 2, 3, 1)
            self._kept.update(zip(new, (each.half() for each in maps), strict=True))
        for key in keys:
            self._kept.move_to_end(key)
        maps = torch.stack([self._kept[key] for key in keys])
        while len(self._kept) > self.capacity:
            self._kept.popitem(last=False)
        return maps.float().permute(0, 3, 1, 2)
