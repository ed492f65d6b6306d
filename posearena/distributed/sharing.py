"""Sharing a stream of work out among the ranks."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from posearena.distributed.ranks import Ranks

TURNS_PER_EXCHANGE = 4  # At each exchange the ranks wait for the slowest.


def share[Item, Result](
    ranks: Ranks,
    items: Iterable[Item],
    work: Callable[[Iterator[Item]], Iterable[Result]],
    turn: int = 1,
) -> Iterator[Result]:
    """Each item's result, in order, on every rank. All ranks must read to the end.

    Args:
        work: From one rank's items to a result for each. It is called once, and may read ahead.
        turn: How many items in a row go to one rank.
    """
    own = (item for n, item in enumerate(items) if n // turn % ranks.count == ranks.rank)
    results, size = iter(work(own)), TURNS_PER_EXCHANGE * turn
    if ranks.count == 1:
        yield from results
        return
    from torch.distributed import all_gather_object  # One rank may run without torch.

    while True:
        parts: list[list[Result]] = [[] for _ in range(ranks.count)]
        all_gather_object(parts, list(islice(results, size)))
        if not any(parts):
            return
        for start in range(0, size, turn):
            for part in parts:
                yield from part[start : start + turn]
