"""Running an `nn.Module`, and keeping a CUDA GPU's queue full."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from posearena.inference.hardware import AUTOCAST_TYPES, choose_precision
from posearena.inference.runtime import Queue, Runtime


class TorchRuntime(Runtime):
    """On the device that holds the network's weights."""

    def __init__(self, network: nn.Module, precision: str) -> None:
        some = next(chain(network.parameters(), network.buffers(), [torch.empty(0)]))
        precision = choose_precision(precision, some.device)
        super().__init__("torch", some.device, some.is_cpu, precision)
        self._cuda = some.device.type == "cuda"

    def memory(self) -> float:
        if not self._cuda:
            return super().memory()
        return float(torch.cuda.get_device_properties(self.device).total_memory)

    def staging(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        # Only from pinned memory does a copy to a GPU not wait for the GPU's queue.
        return torch.empty(shape, dtype=getattr(torch, dtype), device="cpu", pin_memory=self._cuda)

    def send(self, staged: Tensor) -> Tensor:
        return staged.to(self.device, non_blocking=True)

    @contextmanager
    def computing(self, reduced: bool) -> Iterator[None]:
        dtype = AUTOCAST_TYPES[self.precision]
        autocast = torch.autocast(self.device.type, dtype, reduced and dtype is not None)
        with torch.inference_mode(), no_autotuning(), autocast:
            yield

    def synchronize(self) -> None:
        if self._cuda:
            torch.cuda.synchronize(self.device)

    @property
    def overlaps(self) -> bool:
        return not self.on_cpu  # Its threads wait busily for one whose core is taken.

    def queue(self) -> Queue:
        return self._begin

    def _begin(self, work: Callable[[], None]) -> AbstractContextManager[Any]:
        work()
        if not self._cuda:
            return nullcontext()
        done = torch.cuda.current_stream(self.device).record_event()
        return _after(done, _second_stream(self.device))


@contextmanager
def _after(done: Any, stream: torch.cuda.Stream) -> Iterator[None]:
    stream.wait_event(done)
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        # Once the first stream's tensors are freed, it uses their memory without asking.
        stream.synchronize()


@cache  # Each stream has a pool of memory of its own.
def _second_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device, priority=-1)  # Its small kernels go ahead of the network's.


@contextmanager
def no_autotuning() -> Iterator[None]:
    """Turn off `cudnn.benchmark`, which would try every algorithm on each new shape of picture."""
    # `cudnn.flags` would reset all the other settings too.
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before
