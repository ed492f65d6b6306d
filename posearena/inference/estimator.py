"""The stages that every paradigm goes through: prepare, network, decode."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, islice, repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from posearena.errors import InputError
from posearena.inference.hardware import AUTOCAST_TYPES, choose_precision
from posearena.structures import Candidates, Poses, Skeleton
from posearena.structures.geometry import Affine

SIZE_MULTIPLE = 32  # The coarsest stride of any trunk.
MAX_INPUT_SIZE = 4096


class Detection(NamedTuple):
    """One image's poses and, from a bottom-up model, the candidates that they were made of."""

    poses: Poses
    candidates: Candidates | None = None


class Prepared(NamedTuple):
    """A network input: (H, W, 3) pixels, the warp that made it, and any (N, 5) given boxes."""

    pixels: np.ndarray
    warp: Affine
    boxes: np.ndarray | None


@dataclass(eq=False)
class Estimator(ABC):
    """Turns (H, W, 3) uint8 RGB images of any size into poses in those images' own pixels.

    Attributes:
        network: An `nn.Module` in evaluation mode, on the device to run on.
        input_size: An image's longer side is scaled to this many pixels.
        precision: `auto`, or one of Lightning's names.
        batch_size: The most images in one pass of the network.
    """

    network: Any
    skeleton: Skeleton
    input_size: int
    precision: str = "auto"
    batch_size: int = 4

    def __post_init__(self) -> None:
        if not SIZE_MULTIPLE <= self.input_size <= MAX_INPUT_SIZE:
            raise InputError(f"the input size must be from {SIZE_MULTIPLE} to {MAX_INPUT_SIZE}")
        self.device = next(self.network.parameters()).device
        self.precision = choose_precision(self.precision, self.device)
        self.seconds: dict[str, float] = defaultdict(float)
        """The time spent in each stage so far."""

    @abstractmethod
    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> Iterable[Any]:
        """One output for each of (B, H, W, 3) images, given (N, 5) boxes and scores or not."""

    @abstractmethod
    def decode(self, output: Any) -> Detection:
        """One image's output to poses, in input pixels."""

    def __call__(
        self, images: Iterable[np.ndarray], boxes: Iterable[np.ndarray] | None = None
    ) -> list[Poses]:
        return [found.poses for found in self.stream(images, boxes)]

    def stream(
        self,
        images: Iterable[np.ndarray],
        boxes: Iterable[np.ndarray] | None = None,
        views: Iterable[np.ndarray] | None = None,
    ) -> Iterator[Detection]:
        """Yield each image's detection in turn, holding only one batch in memory.

        Args:
            boxes: Each image's (N, 5) person boxes and scores, to use in place of a detector.
            views: Each image's (4,) box to look at, in place of the whole image.
        """
        nothing = repeat(None)
        prepared = map(
            self.prepare,
            images,
            nothing if boxes is None else boxes,
            nothing if views is None else views,
        )
        # Padding to a common shape would make an image's poses depend on its neighbours.
        for _, alike in groupby(prepared, lambda item: item.pixels.shape):
            while batch := list(islice(alike, self.batch_size)):
                yield from self._detect(batch)

    def framing(self, view: np.ndarray) -> tuple[Affine, tuple[int, int]]:
        """The warp that scales a (4,) box to the input, and the input's padded size."""
        extent = view[2:] - view[:2]
        scale = self.input_size / extent.max()
        width, height = np.ceil(np.rint(scale * extent).clip(1) / SIZE_MULTIPLE) * SIZE_MULTIPLE
        to_corner = Affine(np.column_stack([np.eye(2), -view[:2]]))
        return to_corner.then(Affine.zoom(scale, scale)), (int(width), int(height))

    def prepare(
        self, image: np.ndarray, boxes: np.ndarray | None = None, view: np.ndarray | None = None
    ) -> Prepared:
        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise InputError(f"an image must be (H, W, 3) uint8, not {image.shape} {image.dtype}")
        with self._stage("prepare"):
            warp, size = self.framing(
                np.array([0, 0, *image.shape[1::-1]]) if view is None else view
            )
            if boxes is not None:
                boxes = np.column_stack([warp.boxes(boxes[:, :4]), boxes[:, 4]])
            return Prepared(warp.image(image, size), warp, boxes)

    @torch.inference_mode()
    def _detect(self, batch: list[Prepared]) -> list[Detection]:
        with self._stage("prepare"):
            images = torch.from_numpy(np.stack([item.pixels for item in batch])).to(self.device)
            boxes = [
                torch.tensor(item.boxes, dtype=torch.float32, device=self.device)
                for item in batch
                if item.boxes is not None
            ]
        dtype = AUTOCAST_TYPES[self.precision]
        with self._stage("network"), torch.autocast(self.device.type, dtype, dtype is not None):
            outputs = list(self.run_network(images, boxes or None))
        found = []
        with self._stage("decode"), torch.autocast(self.device.type, enabled=False):
            for output, item in zip(outputs, batch, strict=True):
                (poses, candidates), back = self.decode(output), item.warp.inverse()
                candidates = None if candidates is None else back.candidates(candidates)
                found.append(Detection(back.poses(poses), candidates))
        return found

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        self.seconds[name] += time.perf_counter() - start
