"""Timing, for both sides."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple


class Timed(NamedTuple):
    seconds: float
    output: Any


def timed(work: Callable[[], Any], repeats: int = 1) -> Timed:
    """The median time of so many calls, and the last one's output."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = work()
        times.append(time.perf_counter() - start)
    return Timed(median(times), output)
