"""Importing torch and its kin without the garbage collector, which would take a fifth longer."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the collector while imports make a million objects that all stay alive."""
    enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules and not gc.get_freeze_count():
            # This files them as old. As young ones, each generation would examine them in turn.
            gc.freeze()
            gc.unfreeze()
        if enabled:
            gc.enable()
