"""Nested settings, and their dotted keys."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from posearena.errors import InputError


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested settings, under dotted keys. A stage's key is its name."""
    for key, value in tree.items():
        if key == "stages" and not prefix:
            value = _by_name(value)
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _by_name(stages: Any) -> dict[str, Any]:
    if not (isinstance(stages, list) and all(isinstance(s, dict) and "name" in s for s in stages)):
        raise InputError("`stages` is a list, each entry of which has a `name`")
    if len({str(stage["name"]).casefold() for stage in stages}) < len(stages):
        raise InputError("two stages have the same name")
    return {stage["name"]: stage for stage in stages}


def once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """These keys and values, of which no key may come twice."""
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings:
            raise InputError(f"the key {key!r} is given twice")
        settings[key] = value
    return settings


def take(settings: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Remove the keys that have this prefix, and return them without it."""
    return {k.removeprefix(prefix): settings.pop(k) for k in list(settings) if k.startswith(prefix)}


def nested(leaves: Mapping[str, Any]) -> dict[str, Any]:
    """The tree of settings that have these dotted keys."""
    tree: dict[str, Any] = {}
    for key, value in leaves.items():
        *parents, leaf = key.split(".")
        branch = tree
        for parent in parents:
            if not isinstance(branch := branch.setdefault(parent, {}), dict):
                raise InputError(f"{parent} is a single value, so there is no {key}")
        branch[leaf] = value
    return tree
