"""torch's operators that its exporter cannot write in ONNX, or writes as a slow loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from posearena.inference.exported.engines import onnx_package


def _max_pool(maps: Any, size: Sequence[int]) -> tuple[Any, Any]:
    """PyraNet's adaptive pooling, which ONNX lacks, for maps of a fixed size."""
    onnxscript = onnx_package("onnxscript")
    op = onnxscript.opset18
    for axis, side, count in zip((2, 3), list(maps.shape)[2:], size, strict=True):
        edges = np.arange(count + 1)[:, None] * side
        starts, ends = edges[:-1] // count, -(-edges[1:] // count)
        # A narrower window repeats its last cell.
        windows = np.minimum(starts + np.arange((ends - starts).max()), ends - 1)
        first, *others = (
            op.Gather(maps, op.Constant(value_ints=cells), axis=axis)
            for cells in windows.T.tolist()
        )
        maps = op.Max(first, *others)
    return maps, op.Cast(maps, to=int(onnxscript.INT64.dtype))  # For the unused indices.


def _bilinear_samples(
    table: Any,
    indices: Any,
    offsets: Any,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Any = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> tuple[Any, ...]:
    """`embedding_bag` as `Cells.pooled` calls it: weighted sums of four rows."""
    op = onnx_package("onnxscript").opset18
    rows = op.Gather(table, op.Reshape(indices, op.Constant(value_ints=[-1, 4])), axis=0)
    weights = op.Reshape(per_sample_weights, op.Constant(value_ints=[-1, 1, 4]))
    sums = op.Squeeze(op.MatMul(weights, rows), op.Constant(value_ints=[1]))
    return sums, *(op.Identity(offsets) for _ in range(3))  # Those serve the backward pass.


_ATEN = torch.ops.aten
TRANSLATIONS: dict[Any, Any] = {
    _ATEN.adaptive_max_pool2d.default: _max_pool,
    _ATEN.embedding_bag.padding_idx: _bilinear_samples,
}
