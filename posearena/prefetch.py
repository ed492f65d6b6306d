"""Reading ahead in a thread, so that a network need not wait for the disk or a codec."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice


def prefetched[T](items: Iterable[T], depth: int = 8) -> Iterator[T]:
    """The same items, and any error in its turn. At most `depth` wait in memory."""
    remaining, thread = iter(items), ThreadPoolExecutor(1)

    def fetch() -> list[T]:
        return list(islice(remaining, 1))

    try:
        waiting = deque(thread.submit(fetch) for _ in range(depth))
        while fetched := waiting.popleft().result():
            waiting.append(thread.submit(fetch))
            yield fetched.pop()
    finally:
        thread.shutdown(cancel_futures=True)
