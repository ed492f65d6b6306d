"""Child jobs that end with the process that started them, however that ends."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping

_PARENT = "POSEARENA_PARENT"  # A job's own ranks inherit it, and so end too.
_POLL_SECONDS, _GRACE_SECONDS = 0.5, 5


def is_running(pid: int) -> bool:
    import psutil  # Most commands never ask.

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def run_job(module: str, arguments: list[str], environment: Mapping[str, str]) -> bool:
    """Run a module of this package, which calls `follow_parent`. True if it succeeds."""
    command, own = [sys.executable, "-m", module, *arguments], {_PARENT: str(os.getpid())}
    done = subprocess.run(command, stdout=subprocess.DEVNULL, env={**environment, **own})
    return not done.returncode


def follow_parent() -> None:
    """In a job of `run_job`, stop as soon as its parent is gone. Elsewhere, do nothing."""

    def watch(parent: int) -> None:
        while is_running(parent):
            time.sleep(_POLL_SECONDS)
        signal.raise_signal(signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        os._exit(128 + signal.SIGTERM)  # It is stuck, perhaps waiting for another rank.

    if _PARENT in os.environ:
        threading.Thread(target=watch, args=[int(os.environ[_PARENT])], daemon=True).start()
