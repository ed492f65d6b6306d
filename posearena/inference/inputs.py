"""What an estimator is asked, and how it gets to the network's device without a wait."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from posearena.errors import InputError
from posearena.networks.layers import filled
from posearena.prefetch import MOST_THREADS
from posearena.structures.geometry import Affine

SIZE_MULTIPLE = 32  # The coarsest stride of any trunk.


class Request(NamedTuple):
    """An (H, W, 3) uint8 RGB image to find poses in.

    Attributes:
        boxes: (N, 5) person boxes and scores, to use in place of a detector.
        view: The (4,) box to look at, in place of the whole image. A fifth number is the height of
            the people there.
    """

    image: np.ndarray
    boxes: np.ndarray | None = None
    view: np.ndarray | None = None

    @property
    def region(self) -> np.ndarray:
        """The view, or else the whole image's box."""
        return np.array([0, 0, *self.image.shape[1::-1]]) if self.view is None else self.view


def require_rgb(image: np.ndarray) -> None:
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise InputError(f"an image must be (H, W, 3) uint8, not {image.shape} {image.dtype}")


def padded(width: float, height: float) -> tuple[int, int]:
    """The least size that holds this one and that every trunk can take."""
    width, height = (-(-max(round(side), 1) // SIZE_MULTIPLE) for side in (width, height))
    return int(width) * SIZE_MULTIPLE, int(height) * SIZE_MULTIPLE


class Pixels:
    """A batch of images on its way to the device of `like`. For a GPU, threads warp them meanwhile.

    Args:
        sources: A warp and an (H, W, 3) image for each.
        size: The width and height that they are warped to.
        most: The largest batch. On a GPU, copies of the last image fill this one to a usual size.
    """

    def __init__(
        self,
        sources: Sequence[tuple[Affine, np.ndarray]],
        size: tuple[int, int],
        most: int,
        like: Tensor,
    ) -> None:
        self.count, self.device = len(sources), like.device
        self.rows = self.count if like.is_cpu else filled(self.count, most)
        self._batch = _staging((self.rows, size[1], size[0], 3), torch.uint8, self.device)
        array = self._batch.numpy()

        def warp_rows(first: int, step: int) -> None:
            for row in range(first, len(sources), step):
                warp, image = sources[row]
                array[row : None if row == len(sources) - 1 else row + 1] = warp.image(image, size)

        # The CPU's cores are busy with the network.
        threads = 0 if like.is_cpu else min(self.count, MOST_THREADS)
        self._jobs = [_warpers().submit(warp_rows, n, threads) for n in range(threads)]
        if not threads:
            warp_rows(0, 1)

    def sent(self) -> Tensor:
        """(rows, H, W, 3) uint8 on the device. The first `count` are the sources'."""
        for job in self._jobs:
            job.result()
        return self._batch.to(self.device, non_blocking=True)

    def sent_boxes(self, boxes: Sequence[np.ndarray]) -> list[Tensor]:
        """Each source's (N, C) boxes as float32 on the device, and none for the other rows."""
        joined = np.concatenate(boxes)
        staged = _staging(joined.shape, torch.float32, self.device)
        staged.numpy()[:] = joined
        counts = [*map(len, boxes), *[0] * (self.rows - self.count)]
        return list(staged.to(self.device, non_blocking=True).split(counts))


class Inputs(NamedTuple):
    """A batch as the network will see it.

    Attributes:
        passes: The images of each pass of the network.
        warps: From each request's pixels to the network's.
        boxes: Each request's (N, 5) boxes and scores in the network's pixels, if it takes them.
        size: The width and height of the network's input at scale 1.
    """

    passes: list[Pixels]
    warps: list[Affine]
    boxes: list[np.ndarray]
    size: tuple[int, int]


def _staging(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Host memory. Only from pinned memory does a copy to a GPU not wait for the GPU's queue."""
    return torch.empty(shape, dtype=dtype, device="cpu", pin_memory=device.type == "cuda")


@cache
def _warpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS)
