"""Where a network runs: what an estimator needs to know of torch, or of an ONNX engine."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

import numpy as np

from posearena.errors import InputError
from posearena.inference.arrays import Array
from posearena.inference.batching import HOST_BATCH, device_batch_size

PRECISIONS = {"bf16": "bf16-mixed", "16": "16-mixed", "32": "32-true"}

Queue = Callable[[Callable[[], None]], AbstractContextManager[Any]]
"""Gives the network work. Entering the result waits for that work, and for no later."""


def precision_name(precision: str | int) -> str:
    """Lightning's name for it, or `auto`."""
    name, known = PRECISIONS.get(str(precision), str(precision)), ["auto", *PRECISIONS.values()]
    if name not in known:
        raise InputError(f"precision is one of {', '.join(known)}, not {precision}")
    return name


@dataclass
class Runtime:
    """As it stands, one whose network takes and gives NumPy arrays, and returns when it is done."""

    name: str
    device: Any  # A `torch.device`, or its name.
    on_cpu: bool
    precision: str = "32-true"

    def __str__(self) -> str:
        return f"{self.name} on {str(self.device).partition(':')[0]}, {self.precision}"

    def usual_batch_size(self, side: float) -> int:
        """For inputs whose longer side has so many pixels."""
        return HOST_BATCH if self.on_cpu else device_batch_size(side, self.memory())

    def memory(self) -> float:
        """The device's bytes, if they are known."""
        return np.inf

    def staging(self, shape: tuple[int, ...], dtype: str) -> Array:
        """Host memory for `send`."""
        return np.empty(shape, dtype)

    def send(self, staged: Array) -> Array:
        """To the device, without waiting for it."""
        return staged

    def computing(self, reduced: bool) -> AbstractContextManager[Any]:
        """The settings for prediction. With `reduced`, those include its precision."""
        return nullcontext()

    def synchronize(self) -> None:
        """Wait for the device."""

    @property
    def overlaps(self) -> bool:
        """Whether the caller should do other work while the network runs."""
        return True

    def queue(self) -> Queue:
        """A new one, for one stream of batches. A thread that was kept would not survive a fork."""
        worker = ThreadPoolExecutor(1)
        return lambda work: _after(worker.submit(copy_context().run, work))


@contextmanager
def _after(work: Future[None]) -> Iterator[None]:
    work.result()
    yield
