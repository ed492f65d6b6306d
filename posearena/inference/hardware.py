"""The device and the precision that suit this machine."""

import ctypes
import platform
import re
from pathlib import Path

import torch

from posearena.errors import InputError

AUTOCAST_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16, "32-true": None}
_SPELLINGS = {"bf16": "bf16-mixed", "16": "16-mixed", "32": "32-true"}


def device_for(accelerator: str | None = None) -> torch.device:
    """A CUDA GPU if there is one, unless Lightning's `accelerator` setting asks for the CPU."""
    if accelerator not in (None, "auto", "cpu", "gpu", "cuda"):
        raise InputError(f"the accelerator is one of auto, cpu and cuda, not {accelerator}")
    if accelerator in ("gpu", "cuda") and not torch.cuda.is_available():
        raise InputError(f"the accelerator is {accelerator}, but torch sees no CUDA GPU")
    return torch.device("cuda" if accelerator != "cpu" and torch.cuda.is_available() else "cpu")


def choose_precision(precision: str | int, device: torch.device) -> str:
    """Lightning's name for `precision`. `auto` is bfloat16 where that is native, else float32."""
    if precision == "auto":
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return "bf16-mixed" if native else "32-true"
    name = _SPELLINGS.get(str(precision), str(precision))
    if name not in AUTOCAST_TYPES:
        raise InputError(f"precision is one of auto, {', '.join(AUTOCAST_TYPES)}, not {precision}")
    return name


def keep_freed_memory() -> None:
    """Have glibc keep up to 1 GB of freed memory, as torch does on a GPU.

    It would hand each batch's tensors back to the system, and then pay for every page again.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting, size in (trim_threshold, 2**30), (mmap_threshold, 2**25):
            ctypes.CDLL(None).mallopt(setting, size)


def describe(device: torch.device) -> str:
    """The processor's name, for a report."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    threads = torch.get_num_threads()
    return f"{named[1] if named else platform.machine()}, {threads} thread{'s' * (threads > 1)}"
