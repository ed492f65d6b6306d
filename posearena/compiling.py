"""Loops that numba compiles. It is imported when the first one is called."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial, update_wrapper
from threading import Lock
from typing import Any, cast

import numpy as np

_BRIEF = ContextVar("brief", default=False)
_unregistered: list[Callable[..., Any]] = []
_registering = Lock()


class _Loop:
    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function = function
        self.is_small: Callable[..., bool] = lambda *_: False

    def __call__(self, *arguments: Any) -> Any:
        if _BRIEF.get() and self.is_small(*arguments):
            with np.errstate(all="ignore"):  # Compiled code does not warn of an overflow either.
                return self.function(*arguments)
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        import numba.extending

        with _registering:
            while _unregistered:
                numba.extending.register_jitable(no_cfunc_wrapper=True)(_unregistered.pop())
        jit = partial(numba.njit, self.function, nogil=True, no_cfunc_wrapper=True)
        try:
            return jit(cache=True)
        except RuntimeError:  # numba found no folder.
            return jit()


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile on the first call, without the GIL, and keep the result for later runs.

    numba keeps it in the first that it can write of `NUMBA_CACHE_DIR`, the package's folder and
    the user's cache folder. With none, as in a read-only container, each run compiles again: a
    shared temporary folder would let other users plant code.

    Each NumPy function within is compiled too, so let the caller make the arrays.
    """
    return cast(F, _Loop(function))


def inner[F: Callable[..., Any]](function: F) -> F:
    """Mark a function that only `compiled` ones call."""
    _unregistered.append(function)
    return function


def small_if[F](test: Callable[..., bool]) -> Callable[[F], F]:
    """Mark the arguments on which Python runs a `compiled` loop sooner than numba loads."""

    def mark(loop: F) -> F:
        cast(_Loop, loop).is_small = test
        return loop

    return mark


@contextmanager
def briefly(brief: bool = True) -> Iterator[None]:
    """For one picture's work, in which small loops run as plain Python.

    numba takes half a second and 100 MB to load, and seconds to compile.
    """
    earlier = _BRIEF.set(brief)
    try:
        yield
    finally:
        _BRIEF.reset(earlier)
