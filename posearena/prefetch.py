"""Reading ahead in threads, so that a network need not wait for the disk or a codec."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock, Semaphore
from typing import Any

USUAL_DEPTH = 8
BYTES_PER_ITEM = 8 * 2**20  # More than a 1080p frame. Of larger items, fewer are read ahead.
ITEMS_PER_THREAD = 4
MOST_THREADS = min(12, os.cpu_count() or 1)

_END = object()


def array_bytes(item: object) -> int:
    """The size of an array, or of all the arrays in a tuple."""
    return sum(map(array_bytes, item)) if isinstance(item, tuple) else getattr(item, "nbytes", 0)


def prefetched[Item](items: Iterable[Item], depth: int = USUAL_DEPTH) -> Iterator[Item]:
    """The same items, taken from their iterator ahead of time. See `loaded`."""
    return loaded(lambda item: item, items, depth)


def loaded[Item, Value](
    load: Callable[[Item], Value], items: Iterable[Item], depth: int = USUAL_DEPTH
) -> Iterator[Value]:
    """`map(load, items)` in several threads, with any error in its turn.

    At most `depth` values wait in memory, and no more are begun while they take `BYTES_PER_ITEM`
    for each of those places. The threads take turns at `items`.
    """
    remaining, threads = iter(items), max(1, min(depth // ITEMS_PER_THREAD, MOST_THREADS))
    slots = deque(Future[Any]() for _ in range(depth))
    unclaimed, sizes = slots.copy(), dict[Future[Any], int]()
    pool, claiming, queue_places = ThreadPoolExecutor(threads), Lock(), Semaphore(threads)

    def fill() -> None:
        # It returns when there is no room. To wait for some would keep the program from exiting.
        queue_places.release()
        while True:
            try:
                with claiming:
                    if not unclaimed or sum(sizes.copy().values()) >= depth * BYTES_PER_ITEM:
                        return
                    slot = unclaimed.popleft()
                    item: Any = next(remaining, _END)
                value = _END if item is _END else load(item)
                sizes[slot] = array_bytes(value)
                slot.set_result(value)
            except BaseException as error:
                slot.set_exception(error)

    def wake() -> None:
        if queue_places.acquire(blocking=False):
            pool.submit(fill)

    try:
        for _ in range(threads):
            wake()
        while (value := slots[0].result()) is not _END:
            del sizes[slots.popleft()]
            slots.append(Future())
            unclaimed.append(slots[-1])
            wake()
            yield value
    finally:
        with claiming:
            unclaimed.clear()
        pool.shutdown(cancel_futures=True)
