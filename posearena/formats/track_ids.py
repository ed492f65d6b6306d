"""Track ids as tools give them: as numbers or names, and not for everybody."""

from collections.abc import Sequence

import numpy as np

_UNTRACKED = None, -1
_LARGEST = 2**53  # `Records` holds ids as floats.


def numbered(ids: Sequence[int | str | None]) -> np.ndarray | None:
    """(N,) whole numbers, or None if nobody has an id. Each who has none is a track alone."""
    known = dict.fromkeys(id for id in ids if id not in _UNTRACKED)
    if not known:
        return None
    as_given = all(isinstance(id, int) and abs(id) < _LARGEST for id in known)
    numbers: dict[object, object] = {
        id: id if as_given else place for place, id in enumerate(known)
    }
    return filled(np.array([numbers.get(id) for id in ids], float))


def filled(ids: np.ndarray) -> np.ndarray | None:
    """`numbered`, of (N,) floats with NaN for those who have none."""
    if (lacking := np.isnan(ids)).all():
        return None
    return np.where(lacking, np.nanmax(ids) + lacking.cumsum(), ids).astype(np.int64)
