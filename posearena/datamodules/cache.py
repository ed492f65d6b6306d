"""Decoded pictures, kept where all of a loader's workers can read them."""

import mmap
import multiprocessing
import sys
from collections.abc import Callable

import numpy as np

from posearena.formats.images import Reduced

# Python's default would have each worker import torch anew, and copy the labels.
START_METHOD = "fork" if sys.platform == "linux" else None


class PictureCache:
    """Keeps the first `capacity` bytes of pictures, for this process and those that it forks.

    Nothing is evicted: passes are shuffled, so no picture is likelier to come next than another.
    The memory is anonymous, since a container's `/dev/shm` is small. It is taken as it fills.
    """

    def __init__(self, keys: int, capacity: int) -> None:
        self._pixels = np.frombuffer(mmap.mmap(-1, capacity), np.uint8)
        table = np.frombuffer(mmap.mmap(-1, 8 * (1 + 4 * keys)), np.int64)
        self._filled, self._entries = table[:1], table[1:].reshape(keys, 4)
        self._lock = multiprocessing.get_context(START_METHOD).Lock()

    def get(self, key: int, read: Callable[[], Reduced]) -> Reduced:
        """The picture under this key, from 0 to `keys`. It is shared, so do not write to it."""
        with self._lock:
            start, height, width, factor = self._entries[key].tolist()
        if factor:
            pixels = self._pixels[start : start + 3 * height * width]
            return Reduced(pixels.reshape(height, width, 3), factor)
        pixels, factor = picture = read()
        with self._lock:
            start = int(self._filled[0])
            fits = start + pixels.size <= len(self._pixels)
            self._filled += fits * pixels.size
        if fits:
            self._pixels[start : start + pixels.size] = pixels.ravel()
            with self._lock:
                self._entries[key] = start, *pixels.shape[:2], factor
        return picture
