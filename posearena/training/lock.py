"""Keeping a second job out of a run's folder, on any file system and from any node.

Lustre has no `flock`, or one that holds within a node only, and a plain lock file outlives a killed
job. So each job keeps touching a file of its own, and goes ahead if it then sees no other live one.
"""

import os
import random
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from posearena.errors import InputError
from posearena.processes import host, status_of
from posearena.progress import say

BEAT_SECONDS = 1.0
PATIENCE_SECONDS = 3.0  # For a job that is just ending.
STALE_SECONDS = 30.0  # Of silence, from a job that cannot be looked up.
_NAME = re.compile(r"\.lock-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{8}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    own, done = folder / f".lock-{host()}-{os.getpid()}-{os.urandom(4).hex()}", threading.Event()

    def beat() -> None:
        while not done.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(own)

    try:
        _acquire(own)
        threading.Thread(target=beat, daemon=True).start()
        yield
    finally:
        done.set()
        own.unlink(missing_ok=True)


def _acquire(own: Path) -> None:
    patience, first, told = time.monotonic() + PATIENCE_SECONDS, None, False
    while rivals := _rivals(own):
        own.unlink()  # Or two jobs that start together would wait for each other.
        first = first or rivals
        if time.monotonic() > patience:
            if rivals.items() - first.items() or any(_status(p) == "stopped" for p in rivals):
                raise InputError(f"another job is still training in {own.parent}")
            if not told:
                say(f"Waiting up to {STALE_SECONDS:g} s for the last job's lock on {own.parent}")
                told = True
        time.sleep(BEAT_SECONDS * random.SystemRandom().uniform(0.1, 0.5))


def _rivals(own: Path) -> dict[Path, float]:
    """Make `own`, and return the last beat of each other lock that may be live. Others go."""
    own.touch()
    now, rivals = _last_beat(own), {}  # By the file system's clock, which all nodes share.
    for path in own.parent.glob(".lock-*"):
        if path == own or not _NAME.fullmatch(path.name):
            continue
        with suppress(FileNotFoundError):
            beat, status = _last_beat(path), _status(path)
            # An id may have been used again, so only a suspended job may be silent for long.
            if status == "stopped" or (status and now - beat < STALE_SECONDS):
                rivals[path] = beat
            else:
                with suppress(PermissionError):
                    path.unlink()
    return rivals


def _status(lock: Path) -> str | None:
    """What its owner is doing, or None if that is known to have ended."""
    owner = _NAME.fullmatch(lock.name)
    return status_of(int(owner["pid"])) if owner and owner["host"] == host() else "elsewhere"


def _last_beat(lock: Path) -> float:
    with lock.open("rb") as file:  # Opening makes NFS ask the server, and not its cache.
        return os.fstat(file.fileno()).st_mtime
