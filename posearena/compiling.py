"""The one decorator for loops that numba compiles."""

from collections.abc import Callable
from typing import Any, cast

import numba


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile on the first call, without the GIL, and keep the result for later runs.

    numba keeps it in the first that it can write of `NUMBA_CACHE_DIR`, the package's folder and
    the user's cache folder. With none, as in a read-only container, each run compiles again: a
    shared temporary folder would let other users plant code.
    """
    try:
        return cast(F, numba.njit(function, cache=True, nogil=True))
    except RuntimeError:  # numba found no folder.
        return cast(F, numba.njit(function, nogil=True))
