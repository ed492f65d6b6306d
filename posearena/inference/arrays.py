"""The few operations that NumPy and torch spell differently, for code that takes either.

An exported network gives NumPy arrays, and must not wait for torch's import.
"""

import sys
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

type Array = Any  # A NumPy array, or a tensor on any device.


def library(array: Array) -> Any:
    """`numpy` or `torch`, for the functions that both have."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def on_host(array: Array) -> bool:
    return library(array) is np or bool(array.is_cpu)


def as_numpy(array: Array) -> np.ndarray:
    """With no copy, if it is on the host."""
    return array if library(array) is np else array.cpu().numpy()


def to_host(*arrays: Array) -> list[np.ndarray]:
    """From a GPU in one copy, since each copy makes the host wait."""
    if on_host(arrays[0]):
        return list(map(as_numpy, arrays))
    packed = library(arrays[0]).cat([each.flatten().double() for each in arrays]).cpu()
    parts = packed.split([each.numel() for each in arrays])
    return [p.view(a.shape).to(a.dtype).numpy() for p, a in zip(parts, arrays, strict=True)]


def constant(values: Any, like: Array, dtype: str = "float32") -> Array:
    """Small fixed `values` where `like` is. They must not be written to."""
    if library(like) is np:
        return np.asarray(values, dtype)
    from posearena.targets import constants

    return constants.constant(values, like, getattr(library(like), dtype))


def take(array: Array, indices: Any, axis: int) -> Array:
    """These fixed `indices` along an axis."""
    indices = constant(indices, array, "int64")
    return array.take(indices, axis) if library(array) is np else array.index_select(axis, indices)


def joined(arrays: Sequence[Array]) -> Array:
    """Along the first axis."""
    return library(arrays[0]).concatenate(arrays)


def parts_of(array: Array, counts: Iterable[int]) -> list[Array]:
    """The inverse of `joined`: so many rows for each."""
    return [array[start:end] for start, end in pairwise(accumulate(counts, initial=0))]


def flip(array: Array, axis: int) -> Array:
    return library(array).flip(array, (axis,))


def float32(array: Array) -> Array:
    return array if library(array) is np else array.float()


@np.errstate(over="ignore")
def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits)) if library(logits) is np else logits.sigmoid()


@np.errstate(divide="ignore")
def logit(chances: Array) -> Array:
    return np.log(chances / (1 - chances)) if library(chances) is np else chances.logit()


def softmax(logits: Array) -> Array:
    """Along the last axis."""
    if library(logits) is not np:
        return logits.softmax(-1)
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)
