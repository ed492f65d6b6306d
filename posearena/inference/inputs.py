"""What an estimator is asked, and how it gets to the network's device without a wait."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from posearena.errors import InputError
from posearena.inference.arrays import Array, as_numpy, flip, parts_of
from posearena.inference.runtime import Runtime
from posearena.prefetch import MOST_THREADS
from posearena.structures.geometry import Affine
from posearena.structures.rows import filled

SIZE_MULTIPLE = 32  # The coarsest stride of any trunk.
MAX_INPUT_SIZE = 4096


class Request(NamedTuple):
    """An (H, W, 3) uint8 RGB image to find poses in.

    Attributes:
        boxes: (N, 5) person boxes and scores, to use in place of a detector.
        look_at: The (4,) box to use in place of the whole image. A fifth number is the height of
            the people there.
    """

    image: np.ndarray
    boxes: np.ndarray | None = None
    look_at: np.ndarray | None = None

    @property
    def region(self) -> np.ndarray:
        """`look_at`, or else the whole image's box."""
        whole = np.array([0, 0, *self.image.shape[1::-1]])
        return whole if self.look_at is None else self.look_at


def require_rgb(image: np.ndarray) -> None:
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise InputError(f"an image must be (H, W, 3) uint8, not {image.shape} {image.dtype}")


def padded(width: float, height: float) -> tuple[int, int]:
    """The least size that holds this one and that every trunk can take."""
    width, height = (-(-max(round(side), 1) // SIZE_MULTIPLE) for side in (width, height))
    return int(width) * SIZE_MULTIPLE, int(height) * SIZE_MULTIPLE


class Pixels:
    """A batch of images on its way to a device. For a GPU, threads warp them meanwhile.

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
        runtime: Runtime,
    ) -> None:
        self.count, self.size, self.runtime = len(sources), size, runtime
        self.rows = self.count if runtime.on_cpu else filled(self.count, most)
        self._batch = runtime.staging((self.rows, size[1], size[0], 3), "uint8")
        self._sent, array = None, as_numpy(self._batch)

        def warp_rows(first: int, step: int) -> None:
            for row in range(first, len(sources), step):
                warp, image = sources[row]
                array[row : None if row == len(sources) - 1 else row + 1] = warp.image(image, size)

        # The CPU's cores are busy with the network.
        threads = 0 if runtime.on_cpu else min(self.count, MOST_THREADS)
        self._jobs = [_warpers().submit(warp_rows, n, threads) for n in range(threads)]
        if not threads:
            warp_rows(0, 1)

    def sent(self) -> Array:
        """(rows, H, W, 3) uint8 on the device. The first `count` are the sources'."""
        if self._sent is None:
            for job in self._jobs:
                job.result()
            self._sent = self.runtime.send(self._batch)
        return self._sent


@dataclass
class View:
    """One look at a batch's images.

    Attributes:
        passes: Its images: one batch, or as many as hold all its people's crops.
        warps: From each request's pixels to the network's.
        boxes: Each request's (N, 5) boxes and scores in its own pixels, if the network takes them.
        scale: Of the estimator's input size.
        original: The view of which this is the mirror image, padding included.
        outputs: The network's, once it is launched.
    """

    passes: list[Pixels]
    warps: list[Affine]
    boxes: Sequence[np.ndarray] = ()
    scale: float = 1
    original: "View | None" = None
    outputs: Any = None

    def mirrored(self) -> "View":
        warps = [warp.then(Affine.mirror(self.passes[0].size[0])) for warp in self.warps]
        return replace(self, warps=warps, original=self)

    def send(self) -> None:
        for pixels in self.passes:
            pixels.sent()

    def images(self) -> Iterator[Array]:
        """(rows, H, W, 3) uint8 on the device, for each pass."""
        return (flip(each.sent(), 2) if self.original else each.sent() for each in self.passes)

    def sent_boxes(self) -> list[Array] | None:
        """`boxes` as float32 in the network's pixels, on its device. The other rows have none."""
        if not self.boxes:
            return None
        (pixels,), pairs = self.passes, zip(self.warps, self.boxes, strict=True)
        joined = np.concatenate([warp.scored_boxes(own) for warp, own in pairs])
        staged = pixels.runtime.staging(joined.shape, "float32")
        as_numpy(staged)[:] = joined
        sent, counts = pixels.runtime.send(staged), list(map(len, self.boxes))
        return parts_of(sent, counts + [0] * (pixels.rows - pixels.count))


class Job(NamedTuple):
    """A batch of requests on its way through an estimator."""

    requests: list[Request]
    views: list[View]

    def paired(self, mean: Callable[[list[Any], list[Any]], Iterable[Any]]) -> list[View]:
        """The views, with each one's outputs and those of any mirror image joined by `mean`."""
        pairs = [(view.original, view) for view in self.views if view.original]
        means = [replace(a, outputs=list(mean(a.outputs, b.outputs))) for a, b in pairs]
        return means or self.views


@cache
def _warpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS)
