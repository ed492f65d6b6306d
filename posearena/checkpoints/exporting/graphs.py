"""Networks in the form in which they are traced, with inputs to trace and to check them on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

from posearena.inference.inputs import SIZE_MULTIPLE
from posearena.networks.pooling import Cells, Regions
from posearena.networks.proposer import ranked
from posearena.networks.rcnn import KeypointRCNN

SIDES = "rows", "columns"
Shape = tuple[int, int, int]  # Batch, height and width.
Axes = tuple[dict[int, Any], ...]  # For each input, those that may have any length.


class OneStack(nn.Module):
    """The outputs of one stack, counted from 1. By default, of the last."""

    def __init__(self, network: nn.Module, number: int | None) -> None:
        super().__init__()
        self.network, self.index = network, (number or 0) - 1

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(images)[self.index]
        return tuple(outputs) if isinstance(outputs, tuple) else (outputs,)

    def inputs(self, shape: Shape) -> tuple[Tensor, ...]:
        return (_noise(shape),)

    def axes(self, any_size: bool) -> Axes:
        return (_image_axes(any_size),)

    def comparable(self, outputs: Any) -> Iterator[np.ndarray]:
        return map(np.asarray, outputs)


class RCNNParts(nn.Module):
    """The three `RCNN_GRAPHS` side by side. The search for boxes runs between them."""

    def __init__(self, network: KeypointRCNN) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        images, table, layout, boxes, owners, table_again, layout_again, dense, *regions = inputs
        network = self.network
        scored = network.scored(Cells(table, layout), Regions(boxes, owners))
        maps = dense if network.dense else None
        logits = network.keypoints(Cells(table_again, layout_again), maps, Regions(*regions))
        return *self._whole(images), scored, logits

    def _whole(self, images: Tensor) -> tuple[Tensor, ...]:
        network, features = self.network, self.network.features(images)
        candidates = ranked(network.proposer(features.levels), features.size, None)
        dense = network.confidences(features)
        return candidates, *features.cells, features.levels[0][:, :1] if dense is None else dense

    @torch.no_grad()
    def inputs(self, shape: Shape) -> tuple[Tensor, ...]:
        _, table, layout, dense = self._whole(images := _noise(shape))
        rng, (count, height, width) = np.random.default_rng(0), shape
        corners = rng.uniform(-0.1, 1.1, (7, 2, 2)) * (width, height)
        boxes = torch.from_numpy(np.sort(corners, 1).reshape(-1, 4)).float()
        owners = torch.from_numpy(rng.integers(count, size=len(boxes)))
        given = images, table, layout, boxes, owners, table, layout, dense, boxes[2:], owners[2:]
        # Tracing would take two inputs that are one tensor for one input.
        return tuple(each.clone(memory_format=torch.contiguous_format) for each in given)

    def axes(self, any_size: bool) -> Any:
        def free(*numbers: int) -> dict[int, Any]:
            return dict.fromkeys(numbers, Dim.DYNAMIC)

        boxes, regions = {0: Dim("proposals")}, {0: Dim("regions")}
        dense = free(0, 2, 3) if self.network.dense else dict.fromkeys((0, 2, 3), Dim.AUTO)
        heads: Axes = free(0, 1), {}, boxes, boxes, free(0, 1), {}, dense, regions, regions
        return ((_image_axes(any_size), *heads),)

    def comparable(self, outputs: Any) -> Iterator[np.ndarray]:
        candidates, *others = map(np.asarray, outputs)
        # Rounding reorders candidates of nearly one score, and may empty a box at the edge.
        yield np.sort(candidates[..., :4], 1)
        yield np.sort(candidates[..., 4], 1)[:, -8:]
        yield from others


def _image_axes(any_size: bool) -> dict[int, Any]:
    sides = {axis: SIZE_MULTIPLE * Dim(name) for axis, name in enumerate(SIDES, 1) if any_size}
    return {0: Dim("batch")} | sides


def _noise(shape: Shape) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype="uint8"))
