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


def without_gaps[T](items: Iterable[T | InputError]) -> Iterator[T]:
    """The same items, for a caller that cannot do without any: a gap is raised."""
    for item in items:
        if isinstance(item, InputError):
            raise item
        yield item


def with_labels[Label, Item, Result](
    work: Callable[[Iterator[Item]], Iterable[Result]], pairs: Iterable[tuple[Label, Item]]
) -> Iterator[tuple[Label, Result]]:
    """Each item's label with its result or gap, though `work` reads ahead and sees no labels."""
    waiting: deque[Label] = deque()  # `tee` would hold the items too, and free them 57 at a time.

    def unlabelled(pair: tuple[Label, Item]) -> Item:
        waiting.append(pair[0])
        return pair[1]

    return ((waiting.popleft(), result) for result in work(map(unlabelled, pairs)))


def fill_gaps[T](results: Sequence[T | InputError], blank: T) -> tuple[list[T], list[str]]:
    """The results with `blank` for each gap, and what was lost. It is an error if all were."""
    lost = [str(each) for each in results if isinstance(each, InputError)]
    require_some(len(results) - len(lost), lost)
    return [blank if isinstance(each, InputError) else each for each in results], lost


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
