"""Importing torch and its kin without the garbage collector, which would take a fifth longer."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the collector while imports make a million objects that all stay alive."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This files them as old. As young ones, each generation would examine them in turn.
        gc.freeze()
        gc.unfreeze()
        if enabled:
            gc.enable()
