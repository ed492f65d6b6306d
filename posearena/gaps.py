"""Going on past the pictures that cannot be read, and naming them at the end."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from posearena.errors import InputError

_MOST_NAMED = 20


def attempt[T](read: Callable[..., T], *arguments: Any) -> T | InputError:
    """What `read` returns or, as a gap in its place, why it failed."""
    try:
        return read(*arguments)
    except InputError as error:
        return InputError(str(error))  # Without the traceback, which holds the file's bytes.


def around_gaps[T](
    work: Callable[[Iterator[Any]], Iterable[T]], items: Iterable[Any]
) -> Iterator[T | InputError]:
    """`work`'s result for each item in turn. It never sees the gaps, which keep their places."""
    waiting: deque[InputError | None] = deque()

    def whole() -> Iterator[Any]:
        for item in items:
            waiting.append(item if isinstance(item, InputError) else None)
            if not isinstance(item, InputError):
                yield item

    for result in work(whole()):
        while (gap := waiting.popleft()) is not None:
            yield gap
        yield result
    yield from filter(None, waiting)


def require_some(read: int, lost: Sequence[str]) -> None:
    """With nothing read there are no results, and earlier ones should stay."""
    if lost and not read:
        raise InputError(
            lost[0] + f" (and none of the other {len(lost) - 1:,} can be read)" * (len(lost) > 1)
        )


def report_losses(lost: Sequence[str], out: object) -> None:
    """Raise if anything was lost, now that the rest is safe in `out`."""
    if lost := list(dict.fromkeys(lost)):
        more = [f"... and {len(lost) - _MOST_NAMED:,} more"] if lost[_MOST_NAMED:] else []
        opening = f"part of the input cannot be read. The results for the rest are in {out}"
        raise InputError("\n  ".join([opening, *lost[:_MOST_NAMED], *more]))
