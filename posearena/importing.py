"""Importing what is large, or optional."""

import gc
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from posearena.errors import InputError


def extra(module: str, name: str, purpose: str) -> ModuleType:
    """A library that the extra `name` installs. `purpose` is what needs it, such as `a .slp`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        install = f"pip install 'posearena[{name}]'"
        raise InputError(f"{purpose} needs {error.name}: {install}") from None


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the collector while imports make a million objects that all stay alive.

    With it, torch and its kin take a fifth longer.
    """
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


def on_first_use(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports each name from the module that `homes` gives."""

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with uncollected():
            return getattr(import_module(f"{package}.{homes[name]}"), name)

    return attribute
