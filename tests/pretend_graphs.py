"""CUDA graphs on the CPU: a capture changes nothing, and a replay reruns it on the same memory."""

from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from tests.pretend_device import tensors_in


class PretendGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.before = [], {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        for tensor in tensors_in((args, kwargs)):
            memory = tensor.untyped_storage()
            if memory not in self.before:
                self.before[memory] = memory.clone()
        result = operator(*args, **kwargs)
        made = [each.untyped_storage() not in self.before for each in tensors_in(result)]
        if any(made) or operator._schema.is_mutable:
            # Aliases keep the memory, but not the autograd graph.
            self.calls.append(
                (operator, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, result)))
            )
        self.before |= {
            t.untyped_storage(): None
            for t, new in zip(tensors_in(result), made, strict=True)
            if new
        }
        return result

    def pool(self):
        return None

    def replay(self):
        with torch.no_grad():
            for operator, args, kwargs, result in self.calls:
                again = operator(*args, **kwargs)
                for room, values in zip(tensors_in(result), tensors_in(again), strict=True):
                    room.data.copy_(values)


@contextmanager
def _capturing(graph, pool=None, **_):
    with graph:
        yield
    for memory, content in graph.before.items():
        if content is not None:
            memory.copy_(content)


def pretend_graphs(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", PretendGraph)
    monkeypatch.setattr(torch.cuda, "Stream", object)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: None)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "graph", _capturing)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda _: None)
