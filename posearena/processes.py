"""Child processes that end with the process that started them, however that ends."""

import os
import platform
import signal
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_PARENT = "POSEARENA_PARENT"
_POLL_SECONDS, _GRACE_SECONDS = 0.5, 5


@cache
def host() -> str:
    """Eight hex digits that are the same for processes that can look up each other's ids."""
    namespace = Path("/proc/self/ns/pid")  # Containers may share a name, but not their ids.
    name = platform.node() + (str(namespace.readlink()) if namespace.exists() else "")
    return f"{zlib.crc32(os.fsencode(name)):08x}"


def status_of(pid: int) -> str | None:
    """psutil's word for what the process is doing, or None if it has ended."""
    import psutil  # Most commands never ask.

    with suppress(psutil.NoSuchProcess):
        if (status := psutil.Process(pid).status()) != psutil.STATUS_ZOMBIE:
            return status
    return None


def is_running(pid: int) -> bool:
    return status_of(pid) is not None


def own_cores() -> list[int] | None:
    """The CPU cores that this process may use, where the system has CPU affinity."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None


def start_child(
    arguments: Sequence[str], environment: Mapping[str, str], **options: Any
) -> subprocess.Popen[Any]:
    """Start Python with these arguments, which must lead to `follow_parent`."""
    environment = {**environment, _PARENT: str(os.getpid())}
    return subprocess.Popen([sys.executable, *arguments], env=environment, **options)


def is_child() -> bool:
    return _PARENT in os.environ


def reap(children: Collection[subprocess.Popen[Any]]) -> None:
    """Give children that are ending a few seconds, and then kill them."""
    deadline = time.monotonic() + _GRACE_SECONDS
    for child in children:
        with suppress(subprocess.TimeoutExpired):
            child.wait(max(0, deadline - time.monotonic()))
        child.kill()
        child.wait()


def ending(status: int) -> str:
    """How a child with this return code ended, as the rest of a sentence."""
    if status >= 0:
        return f"ended with status {status}"
    if -status == getattr(signal, "SIGKILL", None):
        return "was killed, perhaps for lack of memory"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def run_job(module: str, arguments: list[str], environment: Mapping[str, str]) -> bool:
    """Run a module of this package, which calls `follow_parent`. True if it succeeds."""
    job = start_child(["-m", module, *arguments], environment, stdout=subprocess.DEVNULL)
    try:
        return not job.wait()
    finally:
        job.kill()


@cache  # One watcher is enough.
def follow_parent() -> None:
    """In a process of `start_child`, stop as soon as its parent is gone. Elsewhere, do nothing."""

    def watch(parent: int) -> None:
        while is_running(parent):
            time.sleep(_POLL_SECONDS)
        signal.raise_signal(signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        os._exit(128 + signal.SIGTERM)  # It is stuck, perhaps waiting for another rank.

    if is_child():
        threading.Thread(target=watch, args=[int(os.environ[_PARENT])], daemon=True).start()
