"""A training step's forward and backward passes as CUDA graphs.

A graph starts thousands of kernels in one call, so a GPU need not wait for Python between them.
"""

import gc
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor
from torch.nn.utils import get_total_norm

from posearena.lightning_modules.base import PoseModule
from posearena.progress import say
from posearena.targets import Batch

Losses = Callable[[Batch], dict[str, Tensor]]

HEADROOM = 1.5  # Times a batch's people. A fuller batch than that is captured anew.
PEOPLE_MULTIPLE = 16
TOLERANCE = 0.1  # Of the gradients' norm. Sums in reduced precision differ from run to run.


class CudaGraphs(Callback):
    """Replays `losses` and its gradients, on one GPU.

    The module's Python, hooks included, then runs only while it is captured. So `losses` must
    depend on tensors alone, and learn nothing from `Batch.padded`'s people. If it waits for the
    device, or a replay does not give its gradients, it is left as it is.
    """

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if module.device.type == "cuda" and trainer.world_size == 1:
            module.losses = GraphedLosses(module)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        vars(module).pop("losses", None)


class GraphedLosses:
    """Stands in for a module's `losses` in training.

    Attributes:
        capturable: Known after the first batch.
    """

    def __init__(self, module: PoseModule) -> None:
        self.module, self.losses = module, module.losses
        self.capturable: bool | None = None
        self._graphs: _Graphs | None = None

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        if not (self._graphs and self._graphs.holds(batch)) and self.capturable is not False:
            self._graphs = None  # Its memory goes to the plain passes, and then to the next.
            torch.cuda.empty_cache()
            # Autocast's cache would freeze the weights' reduced copies into the graph.
            dtype, mixed = torch.get_autocast_dtype("cuda"), torch.is_autocast_enabled("cuda")
            with torch.autocast("cuda", dtype, mixed, cache_enabled=False):
                self._capture(_with_headroom(batch))
        if not self._graphs:
            return self.losses(batch)
        values = _Replay.apply(self._graphs, batch, *self._graphs.weights)
        return dict(zip(self._graphs.names, values.unbind(), strict=True))

    @property
    def _weights(self) -> list[Tensor]:
        return [weights for weights in self.module.parameters() if weights.requires_grad]

    def _capture(self, batch: Batch) -> None:
        """It leaves the module's statistics as they were."""
        statistics = [buffer.clone() for buffer in self.module.buffers()]
        try:
            self._graphs, self.capturable = self._checked_graphs(batch), True
        except RuntimeError as error:
            self.capturable = False
            say(f"Training goes on without CUDA graphs: {str(error).splitlines()[0]}")
        for buffer, before in zip(self.module.buffers(), statistics, strict=True):
            buffer.copy_(before)

    def _checked_graphs(self, batch: Batch) -> "_Graphs":
        """Plain passes let libraries tune themselves, and give the gradients to be matched."""
        weights, seed = self._weights, torch.initial_seed()
        for is_warm in False, True:
            with _seeded(seed, batch), _refusing_to_wait(is_warm):
                wanted = _gradients(_stacked(self.losses(batch)), weights)
        graphs = _Graphs(self.losses, weights, batch)
        with _seeded(seed, batch):
            graphs.forward.replay()
            graphs.backward.replay()
        wanted = [each for each in wanted if each is not None]
        error = get_total_norm(torch._foreach_sub(graphs.gradients, wanted))
        if not error <= TOLERANCE * get_total_norm(wanted):
            raise RuntimeError("a replay gave other gradients than the plain step")
        return graphs


class _Graphs:
    """Both passes, captured on the memory of `batch`."""

    def __init__(self, losses: Losses, weights: list[Tensor], batch: Batch) -> None:
        self.batch = batch
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        gc.collect()  # A leftover autograd graph would tie the weights to another stream.
        options: dict[str, Any] = {
            "stream": torch.cuda.Stream(),  # The default one stays on the first GPU that took it.
            "capture_error_mode": "thread_local",  # The loader's thread goes on pinning memory.
        }
        with torch.cuda.stream(torch.cuda.current_stream()):  # A failed capture keeps its own.
            with torch.cuda.graph(self.forward, **options):
                values = _stacked(named := losses(batch))
            self.slopes = torch.ones_like(values)
            with torch.cuda.graph(self.backward, self.forward.pool(), **options):
                gradients = _gradients(values, weights, self.slopes)
        self.names, self.values = list(named), values.detach()
        used = [pair for pair in zip(weights, gradients, strict=True) if pair[1] is not None]
        self.weights, self.gradients = map(list, zip(*used, strict=True))

    def holds(self, batch: Batch) -> bool:
        alike = batch.images.shape == self.batch.images.shape
        return alike and len(batch.owners) <= len(self.batch.owners)


class _Replay(torch.autograd.Function):
    """Its results are copies, since the next replay writes over the graphs' own."""

    @staticmethod
    def forward(context: Any, graphs: _Graphs, batch: Batch, *weights: Tensor) -> Tensor:
        context.graphs = graphs
        graphs.batch.labelled.zero_()  # Whoever is left from an earlier batch is now padding.
        for room, part in zip(graphs.batch, batch, strict=True):
            room[: len(part)] = part
        graphs.forward.replay()
        return graphs.values.clone()

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        graphs = context.graphs
        del context.graphs
        graphs.slopes.copy_(slopes)
        graphs.backward.replay()
        return None, None, *torch._foreach_mul(graphs.gradients, 1.0)


def _with_headroom(batch: Batch) -> Batch:
    room = PEOPLE_MULTIPLE * math.ceil((HEADROOM * len(batch.owners) + 1) / PEOPLE_MULTIPLE)
    return Batch(*(part.clone() for part in batch.padded(room)))


def _stacked(losses: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(losses.values()))


def _gradients(values: Tensor, weights: list[Tensor], slopes: Tensor | None = None) -> Any:
    slopes = torch.ones_like(values) if slopes is None else slopes
    with torch.autocast("cuda", enabled=False):
        return torch.autograd.grad(values, weights, slopes, allow_unused=True)


@contextmanager
def _seeded(seed: int, batch: Batch) -> Iterator[None]:
    with torch.random.fork_rng([] if batch.images.is_cpu else [batch.images.device]):
        torch.manual_seed(seed)
        yield


@contextmanager
def _refusing_to_wait(refuse: bool) -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # It says that it is a prototype.
        torch.cuda.set_sync_debug_mode("error" if refuse else "default")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
