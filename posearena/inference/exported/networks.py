"""An exported file's graphs, called on NumPy arrays like the network that they came from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from posearena.decoders.box_search import Search
from posearena.errors import InputError
from posearena.inference.arrays import parts_of
from posearena.inference.exported.engines import Graph
from posearena.inference.exported.header import Header
from posearena.inference.runtime import Runtime
from posearena.structures.regions import Detections, keypoint_regions

BOXES_PER_PASS, POSES_PER_PASS = 1024, 128  # These bound the memory.


class OnnxNetwork:
    """A network of one stack."""

    def __init__(self, graphs: list[Graph], header: Header, path: Path, runtime: Runtime) -> None:
        self.graphs, self.header, self.path, self.stride = graphs, header, path, header.stride
        self.runtime = replace(runtime, name=f"{runtime.name} in int8") if header.int8 else runtime

    def __call__(self, images: np.ndarray) -> list[Any]:
        outputs, (count, height, width, _) = self.graphs[0](images), images.shape
        for output, (channels, stride) in zip(outputs, self.header.outputs.values(), strict=True):
            self._require(output, count, channels, height // stride, width // stride)
        return list(outputs) if len(outputs) == 1 else [tuple(outputs)]

    def _require(self, output: np.ndarray, *shape: int | None) -> np.ndarray:
        """The compiled decoders check no bounds. A side of None may have any length."""
        sides = zip(shape, output.shape, strict=False)
        fits = output.ndim == len(shape) and all(side in (None, own) for side, own in sides)
        if not fits or output.dtype != np.float32:
            raise InputError(f"the outputs of {self.path} do not have the shapes that it declares")
        return output


class OnnxRCNN(OnnxNetwork):
    """Mask R-CNN: a graph of the trunk and the proposer, and one for each head."""

    def __call__(
        self, images: np.ndarray, given: Sequence[np.ndarray] | None = None, least: float = 0
    ) -> list[Detections]:
        trunk, _, keypoint_head = self.graphs
        candidates, pyramid, layout, confidences = trunk(images)
        if given is None:
            self._require(candidates, len(images), None, 6)
            searched = self._search(candidates, pyramid, layout, images.shape[2:0:-1])
            given = [each.above(least) for each in searched]
        counts, boxes = list(map(len, given)), np.concatenate(given)[:, :4]
        owners = np.repeat(np.arange(len(given)), counts)
        passes = _passes(keypoint_regions(boxes), owners, POSES_PER_PASS)
        parts = [keypoint_head(pyramid, layout, confidences, *each)[0] for each in passes]
        logits = np.concatenate(parts)[: len(boxes)]
        self._require(logits, len(boxes), len(self.header.skeleton), None, None)
        found = zip(given, parts_of(logits, counts), strict=True)
        return [Detections(rows[:, :4], rows[:, 4], own) for rows, own in found]

    def _search(
        self, candidates: np.ndarray, pyramid: np.ndarray, layout: np.ndarray, size: Any
    ) -> list[Search]:
        """From (B, A, 6) `candidates`: those of every anchor, level by level."""
        levels = candidates[0, :, 5]
        ranks = np.arange(len(levels)) - levels.searchsorted(levels)

        def ranked(images: list[int], count: int) -> np.ndarray:
            return candidates[:, ranks < count][images]

        def corrected(boxes: np.ndarray, owners: np.ndarray) -> np.ndarray:
            passes = _passes(boxes, owners, BOXES_PER_PASS)
            parts = [self.graphs[1](pyramid, layout, *each)[0] for each in passes]
            return self._require(np.concatenate(parts)[: len(boxes)], len(boxes), 5)

        assert self.header.search
        return self.header.search(ranked, corrected, len(candidates), size)


def _passes(boxes: np.ndarray, owners: np.ndarray, most: int) -> list[tuple[np.ndarray, ...]]:
    """Never an empty one, which not every engine can run."""
    if not len(boxes):
        boxes, owners = np.zeros((1, 4), np.float32), np.zeros(1, np.int64)
    return [(boxes[n : n + most], owners[n : n + most]) for n in range(0, len(boxes), most)]
