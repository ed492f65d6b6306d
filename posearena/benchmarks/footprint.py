"""The arithmetic and the memory that a piece of inference takes, counted operator by operator."""

from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakSet

from torch import Tensor, UntypedStorage
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from posearena.inference import Estimator
from posearena.inference.exported.networks import OnnxNetwork


def is_countable(estimator: Estimator) -> bool:
    """Whether torch runs all its networks, so that their weights and operators can be seen."""
    return not any(isinstance(network, OnnxNetwork) for network in estimator.networks)


def count_flops(work: Callable[[], object]) -> int:
    """Of convolutions and matrix products. A multiply-add is two."""
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def peak_bytes(weights: Iterable[Tensor], work: Callable[[], object]) -> int:
    """The most that tensors hold at once, `weights` included, on any device.

    What an operator allocates and frees within itself is not seen.
    """
    with _LiveTensors(weights) as tensors:
        work()
    return tensors.peak


class _LiveTensors(TorchDispatchMode):
    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self.peak = 0
        self._weights = {each.untyped_storage() for each in weights}
        self._weight_bytes = sum(storage.nbytes() for storage in self._weights)
        self._others: WeakSet[UntypedStorage] = WeakSet()

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operator(*args, **(kwargs or {}))
        made = {leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, Tensor)}
        self._others.update(made - self._weights)
        self.peak = max(self.peak, self._weight_bytes + sum(each.nbytes() for each in self._others))
        return result
