"""GPUs that torch lists and describes, and on which nothing runs."""

from types import SimpleNamespace

import torch

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


def pretend_gpus(monkeypatch):
    """Four of them. Returns their state, which a test may change."""
    state = SimpleNamespace(capability=(9, 0), built=CUDA_13, current=None, total_memory=16e9)
    for name, fake in {
        "is_available": lambda: True,
        "device_count": lambda: 4,
        "get_device_name": lambda _: "Tesla",
        "get_device_capability": lambda _: state.capability,
        "get_device_properties": lambda _: state,
        "get_arch_list": lambda: state.built,
        "set_device": lambda device: setattr(state, "current", device.index),
    }.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    return state
