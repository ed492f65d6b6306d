"""Keeping a CUDA GPU's queue full. On any other device these change nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


class Queued:
    """The work that has been given to a device so far."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        if device.type == "cuda":
            self._done = torch.cuda.current_stream(device).record_event()

    @contextmanager
    def followed(self) -> Iterator[None]:
        """Operators and read-backs in here wait for that work, and for none that came later."""
        if self._device.type != "cuda":
            yield
            return
        stream = _second_stream(self._device)
        stream.wait_event(self._done)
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
