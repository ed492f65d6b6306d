"""A stream of pictures as batches of one shape, and the batches' results as a stream again.

Padding to a common shape would make a picture's poses depend on its neighbours. So a picture waits
for others of its own shape, but only while a window of later ones is read.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from posearena.errors import InputError
from posearena.prefetch import USUAL_DEPTH, array_bytes

HOST_BATCH, HOST_WINDOW_BYTES = 4, 128 * 2**20
DEVICE_BATCH, DEVICE_WINDOW_BYTES = 32, 2**30
MOST_DEVICE_BATCH = 64
USUAL_SIDE, USUAL_MEMORY = 640, 20 * 2**30  # The input and the GPU that `DEVICE_BATCH` suits.
BATCHES_PER_TURN, BATCHES_PER_WINDOW = 8, 32


def device_batch_size(side: float, memory: float) -> int:
    """The power of two that suits inputs whose longer side has so many pixels, in these bytes."""
    room = DEVICE_BATCH * (USUAL_SIDE / side) ** 2 * min(1, memory / USUAL_MEMORY)
    return 1 << (int(min(max(room, 1), MOST_DEVICE_BATCH)).bit_length() - 1)


@dataclass
class _Waiting:
    """Items of one shape, their places in the stream, and the bytes that came before the first."""

    offset: int
    numbers: list[int] = field(default_factory=list)
    items: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class Batching:
    """Batches of up to `size` items, for a network on the CPU or on another device."""

    size: int
    on_cpu: bool

    def __post_init__(self) -> None:
        if self.size < 1:
            raise InputError(f"the batch size must be at least 1, not {self.size}")

    @property
    def turn(self) -> int:
        """How many items in a row a rank should take.

        The CPU's sums round differently in batches of different sizes, so there no batch spans two
        turns. The batches are then the same however the turns are shared out.
        """
        return BATCHES_PER_TURN * self.size

    @property
    def read_ahead(self) -> int:
        """How many items should be read while the network is at work."""
        return max(2 * self.size, USUAL_DEPTH)

    def map[Item, Result](
        self,
        work: Callable[[Iterator[list[Item]]], Iterable[Iterable[Result]]],
        items: Iterable[Item | InputError],
        shape: Callable[[Item], Hashable],
    ) -> Iterator[Result | InputError]:
        """Each item's result, in the items' order. A gap is its own result.

        Args:
            work: From batches to each one's results. It may take batches ahead.
            shape: What the items of a batch must have in common.
        """
        begun: deque[list[int]] = deque()
        done: dict[int, Result | InputError] = {}

        def begin(batch: _Waiting) -> list[Item]:
            begun.append(batch.numbers)
            return batch.items

        due = 0
        for results in work(map(begin, self._batches(items, shape, done))):
            done.update(zip(begun.popleft(), results, strict=True))
            while due in done:
                yield done.pop(due)
                due += 1
        yield from (done[number] for number in sorted(done))

    def _batches(
        self, items: Iterable[Any], shape: Callable[[Any], Hashable], gaps: dict[int, Any]
    ) -> Iterator[_Waiting]:
        waiting: dict[Hashable, _Waiting] = {}  # The longest wait comes first.
        most_bytes, offset = HOST_WINDOW_BYTES if self.on_cpu else DEVICE_WINDOW_BYTES, 0

        def is_overdue(batch: _Waiting, read: int) -> bool:
            if self.on_cpu and read % self.turn == 0:
                return True
            is_old = read - batch.numbers[0] >= BATCHES_PER_WINDOW * self.size
            return is_old or offset - batch.offset >= most_bytes

        for number, item in enumerate(items):
            if isinstance(item, InputError):
                gaps[number] = item
            else:
                batch = waiting.setdefault(key := shape(item), _Waiting(offset))
                batch.numbers.append(number)
                batch.items.append(item)
                offset += array_bytes(item)
                if len(batch.items) == self.size:
                    yield waiting.pop(key)
            while waiting and is_overdue(waiting[oldest := next(iter(waiting))], number + 1):
                yield waiting.pop(oldest)
        while waiting:
            yield waiting.pop(next(iter(waiting)))


def ahead[Item](items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, each held back until `count` more have been made."""
    made: deque[Item] = deque()
    for item in items:
        made.append(item)
        del item  # A batch is large, and should not outlive its use.
        if len(made) > count:
            yield made.popleft()
    while made:
        yield made.popleft()
