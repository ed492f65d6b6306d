"""Seeing that other work takes the CPU, and slowing down no more than in proportion."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import ceil
from pathlib import Path
from threading import Event, Thread

import torch

from posearena.processes import own_cores

WATCH_SECONDS = 0.25
CROWDED, QUIET = 0.9, 0.97  # Shares of the processor time, at which threads change their ways.


class CpuMeter:
    """Reads from Linux's scheduler how long threads have run, and how long waited for a core.

    Args:
        least: The cores that the process would keep busy at the least. With 1, time in which it is
            suspended or waits for a disk is lost too.
    """

    def __init__(self, least: float = 0) -> None:
        self.least, self._read_at, self._before = least, time.perf_counter(), _threads([])

    def share(self, workers: Iterable[int | None] = ()) -> float | None:
        """How much it and its `workers` got of the time they asked for, since the last call."""
        now, read_at = _threads(workers), time.perf_counter()
        ran, waited = (
            sum(max(0, times[n] - self._before.get(name, (0, 0))[n]) for name, times in now.items())
            for n in range(2)
        )
        seconds, self._before, self._read_at = read_at - self._read_at, now, read_at
        if not ran:
            return None
        # Threads that outnumber the cores wait for each other, which is nobody else's doing.
        asked = min(max(ran + waited, self.least * seconds), len(own_cores() or [0]) * seconds)
        return min(1.0, ran / asked)


def _threads(workers: Iterable[int | None]) -> dict[Path, tuple[float, float]]:
    """For each thread, the seconds that it has run and waited."""
    times = {}
    for process in "self", *workers:
        with suppress(OSError):  # A process or thread may end at any moment.
            for path in Path(f"/proc/{process}/task").glob("*/schedstat"):
                with suppress(OSError):
                    ran, waited, _ = map(int, path.read_bytes().split())
                    times[path] = ran / 1e9, waited / 1e9
    return times


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Have torch's threads sleep between operators, but only while the machine is busy.

    GNU OpenMP's threads wait for each other by spinning, for up to about 10 ms. On an idle machine
    that is quickest. On a busy one, the spinner holds the core that the other needs, at each of a
    step's thousands of operators.
    """

    def watch() -> None:
        meter = CpuMeter()
        while not done.wait(WATCH_SECONDS):
            if (meter.share() or 1) < CROWDED:
                with short_spins():
                    while not done.wait(4 * WATCH_SECONDS) and (meter.share() or 1) < QUIET:
                        pass

    done = Event()
    with ExitStack() as stack:
        if torch.get_num_threads() > 1 and own_cores():
            (watcher := Thread(target=watch, daemon=True)).start()
            stack.callback(watcher.join)
            stack.callback(done.set)
        yield


@contextmanager
def short_spins() -> Iterator[None]:
    """Keep idle teams of threads, since OpenMP hardly spins while it has more threads than cores.

    `GOMP_SPINCOUNT` is read only as torch loads, and fewer working threads would change the order
    of sums, and so what a seed learns.
    """

    def idle_team() -> None:
        torch.ones(2**17).add_(1)  # Large enough to be shared out, which starts this thread's team.
        done.wait()

    done, helpers = Event(), max(1, torch.get_num_threads() - 1)
    count = ceil(len(own_cores() or []) / helpers)
    teams = [Thread(target=idle_team, daemon=True) for _ in range(count)]
    for team in teams:
        team.start()
    try:
        yield
    finally:
        done.set()
        for team in teams:
            team.join()
