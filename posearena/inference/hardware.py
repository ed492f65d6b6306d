"""The device and the precision that suit this machine."""

import platform
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from operator import index
from pathlib import Path

import torch

from posearena.errors import InputError
from posearena.inference.runtime import precision_name
from posearena.processes import is_child
from posearena.progress import say

Devices = int | str | Sequence[int]  # As in Lightning's Trainer.

AUTOCAST_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16, "32-true": None}


def device_type(accelerator: str | None = None) -> str:
    """`cuda` if there is such a GPU, unless Lightning's `accelerator` setting asks for the CPU."""
    if accelerator not in (None, "auto", "cpu", "gpu", "cuda"):
        raise InputError(f"the accelerator is one of auto, cpu and cuda, not {accelerator}")
    if accelerator != "cpu" and torch.cuda.is_available():
        return "cuda"
    if accelerator in ("gpu", "cuda"):
        raise InputError(f"the accelerator is {accelerator}, but torch sees no CUDA GPU")
    if accelerator != "cpu":
        _mention_mps()
    return "cpu"


@cache  # Once is enough.
def _mention_mps() -> None:
    if torch.backends.mps.is_available() and not is_child():
        say("This Mac's GPU (MPS) is not used, since posearena is untested on it. The CPU is.")


def listed_devices(accelerator: str | None, devices: Devices) -> list[torch.device]:
    """What Lightning's settings of these names stand for on one node. No GPU is touched."""
    on_gpu, given = device_type(accelerator) == "cuda", devices
    with suppress(ValueError, TypeError):
        if devices in ("auto", -1, "-1"):
            devices = torch.cuda.device_count() if on_gpu else 1
        elif isinstance(devices, str):
            devices = [int(n) for n in devices.split(",") if n] if "," in devices else int(devices)
        numbers = list(range(devices) if isinstance(devices, int) else map(index, devices))
        if numbers and min(numbers) >= 0 and len(set(numbers)) == len(numbers):
            return [torch.device("cuda", n) if on_gpu else torch.device("cpu") for n in numbers]
    raise InputError(f"--devices is a number from 1, or a list of GPUs like [2,3], not {given}")


def device_for(accelerator: str | None = None, devices: Devices | None = None) -> torch.device:
    """The first of a job's `devices`, which becomes torch's current one. Without any, that one."""
    if devices is None:
        device = torch.device(device_type(accelerator))
    else:
        device = listed_devices(accelerator, devices)[0]
    require_kernels(device)
    if device.index is not None:
        torch.cuda.set_device(device)
    return device


def require_kernels(device: torch.device) -> None:
    """Refuse a GPU that is not there, or for which this build of torch has no code."""
    if device.type != "cuda":
        return
    if (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"there is no GPU {device.index}: torch sees {count}, numbered from 0")
    with warnings.catch_warnings():  # torch warns at length, and then fails at the first kernel.
        warnings.filterwarnings("ignore", r"(?s).*(compute|CUDA) capability")
        major, minor = capability = torch.cuda.get_device_capability(device)
    # AMD's architectures have other names, and none is found.
    built = re.findall(r"\b(sm|compute)_(\d+)(\d)([af]?)\b", " ".join(torch.cuda.get_arch_list()))
    codes = [(kind, (int(high), int(low)), suffix) for kind, high, low, suffix in built]
    if not codes or any(_runs_on(capability, *code) for code in codes):
        return
    too_old = all(capability < version for _, version, _ in codes)
    cuda = "CUDA 12.6" if too_old else "a newer CUDA"
    raise InputError(
        f"torch {torch.__version__} has no code for the {describe(device)} (compute capability "
        f"{major}.{minor}): install a build of torch for {cuda}, "
        "or set CUDA_VISIBLE_DEVICES=-1 to use the CPU"
    )


def _runs_on(capability: tuple[int, int], kind: str, version: tuple[int, int], suffix: str) -> bool:
    """Machine code runs on later minor versions, and plain PTX on anything later."""
    if suffix == "a":  # For that very architecture.
        return capability == version
    portable = kind == "compute" and not suffix
    return capability >= version and (portable or capability[0] == version[0])


def choose_precision(precision: str | int, device: torch.device) -> str:
    """Lightning's name for `precision`. `auto` is bfloat16 where that is native, else float32."""
    if precision == "auto":
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return "bf16-mixed" if native else "32-true"
    return precision_name(precision)


def describe(device: torch.device | str) -> str:
    """The processor's name, for a report."""
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    threads = torch.get_num_threads()
    return f"{named[1] if named else platform.machine()}, {threads} thread{'s' * (threads > 1)}"
