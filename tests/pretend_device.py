"""A device that is really the CPU, to show without a GPU what would fail or stall on one.

Tensors that are moved to `DEVICE`, and all that is computed from them, count as being there.
"""

from collections import Counter
from contextlib import ExitStack
from typing import ClassVar
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
aten = torch.ops.aten

INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
ALIASING = {aten._unsafe_view, aten.lift_fresh}
FROM_PYTHON = {torch.tensor, torch.as_tensor, Tensor.new_tensor}


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


class PretendDevice(ExitStack):
    """Within this, an operator that mixes the device's tensors with the host's raises.

    Attributes:
        operators: Those that ran on the device, views aside.
        read_backs: What made the host wait for a value from the device.
        uploads: Copies from the host that block, and so also wait for all that the device does.
    """

    storages: ClassVar = WeakSet()  # Of every instance, since the package keeps its constants.

    def __init__(self):
        super().__init__()
        self.operators, self.read_backs, self.uploads = Counter(), Counter(), Counter()
        self.busy = False

    def __enter__(self):
        self.enter_context(_Operators(self))
        self.enter_context(_Functions(self))
        return self

    def reset(self):
        for counter in self.operators, self.read_backs, self.uploads:
            counter.clear()

    def holds(self, tensor):
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage() in self.storages

    def place(self, tree):
        with torch._C.DisableTorchFunction():
            self.storages.update(tensor.untyped_storage() for tensor in tensors_in(tree))
        return tree

    def moved(self, tensor, device, dtype, non_blocking):
        if device != DEVICE:
            self.read_backs["copy"] += not non_blocking
        elif not non_blocking:
            self.uploads["copy"] += 1
        copy = tensor.to(dtype or tensor.dtype, copy=True)
        self.storages.discard(copy.untyped_storage())
        return self.place(copy) if device == DEVICE else copy


class _Functions(TorchFunctionMode):
    """Calls from Python: only here does a copy from the CPU to the CPU show."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        device, kwargs = self.device, kwargs or {}
        there = any(map(device.holds, tensors_in((args, kwargs))))
        attribute = getattr(function, "__self__", None)
        if there and attribute in (Tensor.device, Tensor.is_cpu):
            return DEVICE if attribute is Tensor.device else False
        if there and function in (Tensor.numpy, Tensor.__array__):
            raise TypeError("a tensor on a device must be copied to the host to be an array")
        if function is Tensor.cpu:
            function, args = Tensor.to, (args[0], "cpu")
        if function is Tensor.to:
            options = {key: value for key, value in kwargs.items() if key != "copy"}
            target, dtype, non_blocking, _ = torch._C._nn._parse_to(*args[1:], **options)
            if len(args) > 1 and isinstance(args[1], Tensor) and device.holds(args[1]):
                target = DEVICE
            if target is not None and (target == DEVICE) != device.holds(args[0]):
                return device.moved(args[0], target, dtype, non_blocking)
            if target is not None:
                return args[0].to(dtype or args[0].dtype, copy=kwargs.get("copy", False))
        if there and function is Tensor.tolist:
            device.read_backs["tolist"] += 1
        if kwargs.get("device") is not None:
            there = torch.device(kwargs["device"]) == DEVICE
        device.busy = there  # What torch allocates within the call is where its arguments are.
        result = function(*args, **kwargs)
        if there and function in FROM_PYTHON and not device.holds(result):
            device.uploads[function.__name__] += 1
            device.place(result)
        return result


class _Operators(TorchDispatchMode):
    """What runs, backward passes included."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        device, kwargs, kind = self.device, kwargs or {}, operator.overloadpacket
        if torch.is_inference_mode_enabled():  # Composite operators then come whole.
            with self:
                if (result := operator.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        inputs = tensors_in((args, kwargs))
        there = any(map(device.holds, inputs)) if inputs else device.busy
        result = operator(*args, **kwargs)
        if not there:
            return result
        if kind is aten.copy_ and device.holds(args[0]) != device.holds(args[1]):
            waits = device.uploads if device.holds(args[0]) else device.read_backs
            waits["copy_"] += not (args[2] if len(args) > 2 else kwargs.get("non_blocking"))
            return result
        # Kernels take a host's scalar as an argument, and indexing uploads its indices itself.
        if strays := [tensor for tensor in inputs if tensor.ndim and not device.holds(tensor)]:
            if kind not in INDEXING or not device.holds(args[0]):
                raise RuntimeError(f"{operator} mixes the device with {len(strays)} host tensors")
            device.uploads[str(kind)] += 1
        if not (operator.is_view or kind in ALIASING):
            device.operators[str(kind)] += 1
        if _reads_back(operator, args, kwargs):
            device.read_backs[str(kind)] += 1
        return device.place(result)


def _reads_back(operator, args, kwargs):
    if operator.overloadpacket in INDEXING:
        return any(index.dtype == torch.bool for index in tensors_in(args[1]))
    if kwargs.get("output_size") is not None:
        return False
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return bool(tags & set(operator.tags)) or operator.name() == "torchvision::nms"
