"""Running a comparison's child jobs in order, as many at once as there are slots."""

import os
import subprocess
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from posearena.processes import ending, reap, start_child
from posearena.progress import say

POLL_SECONDS = 0.05
_ONE_VOICE = threading.Lock()


class Slot(NamedTuple):
    """A place for one job: what it adds to the environment, and the CPU cores that it keeps to."""

    environment: Mapping[str, str] = {}
    cores: Sequence[int] = ()


def _ready(
    needs: Mapping[str, set[str]], done: Collection[str], busy: Collection[str]
) -> list[str]:
    return [n for n in needs if n not in done and n not in busy and needs[n].issubset(done)]


def rounds(needs: Mapping[str, set[str]], slots: int) -> int:
    """How many times as long as one job they all take, if they are alike."""
    done: list[str] = []
    count = 0
    while ready := _ready(needs, done, ()):
        done, count = done + ready[:slots], count + 1
    return count


def run_jobs(
    commands: Mapping[str, Sequence[str]],
    needs: Mapping[str, set[str]],
    slots: Sequence[Slot],
    environment: Mapping[str, str],
) -> dict[str, int]:
    """Run Python with each job's arguments, once the jobs that it needs have succeeded.

    After a failure, those that are running finish, and no more start. Returns the return codes of
    those that failed.
    """
    running: dict[str, _Job] = {}
    free, done, failed = list(slots), set[str](), dict[str, int]()
    try:
        while True:
            for name in [] if failed else _ready(needs, done, running)[: len(free)]:
                label = name if len(slots) > 1 else None
                running[name] = _Job(commands[name], environment, free.pop(0), label)
            if not running:
                return failed
            time.sleep(POLL_SECONDS)
            for name in [name for name, job in running.items() if job.has_ended()]:
                free.append((job := running.pop(name)).slot)
                if not job.process.returncode:
                    done.add(name)
                    continue
                failed[name] = job.process.returncode
                if running:
                    _say(f"{name} {ending(failed[name])}. Waiting for {', '.join(running)}.")
    finally:
        for job in running.values():
            job.process.terminate()
        reap([job.process for job in running.values()])


class _Job:
    """With a `label`, its output comes in whole lines that begin with it, and without live bars."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], slot: Slot, label: str | None
    ) -> None:
        self.slot = slot
        streams: dict[str, Any] = {"stdout": subprocess.DEVNULL}
        if label:
            streams |= {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "errors": "replace"}
        self.process = start_child(command, {**environment, **slot.environment}, **streams)
        if slot.cores:  # Python has yet to start, and its threads and workers inherit this.
            with suppress(ProcessLookupError):
                os.sched_setaffinity(self.process.pid, slot.cores)
        self._relay = threading.Thread(target=_relay, args=[self.process, label], daemon=True)
        self._relay.start()

    def has_ended(self) -> bool:
        if self.process.poll() is None:
            return False
        self._relay.join(2)  # For its last words. A process that it left may hold the pipe.
        return True


def _relay(process: subprocess.Popen[str], label: str | None) -> None:
    if process.stderr:
        with process.stderr as lines:
            for line in lines:
                with suppress(OSError):  # A full pipe would stop the training.
                    _say(f"[{label}] {line.rstrip()}")


def _say(line: str) -> None:
    with _ONE_VOICE:
        say(line)
