"""Small fixed tensors, sent to a device once: each copy from the host waits for all its work."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor


def constant(values: Any, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """`like.new_tensor(values, dtype=dtype)`, but shared, and so not to be written to."""
    if torch.compiler.is_exporting():  # Sizes are symbols then, and tensors are stand-ins.
        return torch.tensor(values, dtype=dtype or like.dtype, device=like.device)
    array = np.asarray(values)
    return _sent(tuple(array.ravel().tolist()), array.shape, dtype or like.dtype, like.device)


@cache  # Never emptied, since a CUDA graph may hold any of their addresses.
@torch.inference_mode(False)
def _sent(
    values: tuple[Any, ...], shape: tuple[int, ...], dtype: torch.dtype, device: torch.device
) -> Tensor:
    return torch.tensor(values, dtype=dtype, device=device).view(shape)
