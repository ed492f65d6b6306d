"""How a command's process allocates memory. Only the commands may change that."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Have glibc keep up to 1 GB of freed memory, as torch does on a GPU.

    It would hand each batch's tensors back to the system, and then pay for every page again.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting, size in (trim_threshold, 2**30), (mmap_threshold, 2**25):
            ctypes.CDLL(None).mallopt(setting, size)
