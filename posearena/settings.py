"""The one parser of settings: dotted keys to nested values, those to typed objects, and back.

A class's constructor is its schema. Nothing here imports what a setting names.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from inspect import Parameter, signature
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

from posearena.errors import InputError

_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    NoneType: "null",
}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested settings, under dotted keys."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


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


def settings_of[Settings](kind: type[Settings], values: Any, key: str = "") -> Settings:
    """Plain values as a `kind`, such as a dataclass. `key` is their dotted key, for messages."""
    return _typed(kind, values, key)


def arguments_of(
    cls: type, values: Mapping[str, Any], key: str = "", skip: Container[str] = ()
) -> dict[str, Any]:
    """Plain arguments of a constructor, in the types that it declares.

    `skip` names the parameters that the caller fills.
    """
    declared = {name: each for name, each in parameters(cls).items() if name not in skip}
    prefix = key and f"{key}."
    if unknown := values.keys() - declared:
        only = f", only {', '.join(declared)}" * bool(declared)
        raise InputError(f"there is no {prefix}{min(map(str, unknown))}{only}")
    for name, each in declared.items():
        if each.default is each.empty and name not in values:
            raise InputError(f"{prefix}{name} is missing")
    types: dict[str, Any] = {}
    for owner in _constructors(cls):
        types = get_type_hints(owner if is_dataclass(owner) else vars(owner)["__init__"]) | types
    return {
        name: _typed(types.get(name, Any), value, prefix + name, declared[name].default)
        for name, value in values.items()
    }


def parameters(cls: type) -> dict[str, Parameter]:
    """A constructor's named parameters, and then those that it passes on as `**kwargs`."""
    found: dict[str, Parameter] = {}
    for each in (each for own in _constructors(cls).values() for each in own):
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            found.setdefault(each.name, each)
    return found


def defaults(cls: type) -> dict[str, Any]:
    """A constructor's own. It may fill those of its base class in some other way."""
    own, *_ = _constructors(cls).values()
    return {each.name: each.default for each in own if each.default is not each.empty}


def _constructors(cls: type) -> dict[type, list[Parameter]]:
    """The parameters of a class, and of each base class that its `**kwargs` reach."""
    found = {}
    for owner in (each for each in cls.__mro__ if "__init__" in vars(each)):
        found[owner] = [*signature(vars(owner)["__init__"]).parameters.values()][1:]
        if all(each.kind is not each.VAR_KEYWORD for each in found[owner]):
            break
    return found


def plain(value: Any) -> Any:
    """Settings as JSON would hold them. Raises TypeError for an object that is no dataclass."""
    if is_dataclass(value) and not isinstance(value, type):
        value = _fields(value)
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return msgspec.to_builtins(value)


def _fields(settings: Any) -> dict[str, Any]:
    return {each.name: getattr(settings, each.name) for each in fields(settings) if each.init}


def _typed(kind: Any, value: Any, key: str, default: Any = None) -> Any:
    """A dataclass takes the keys that `value` lacks from `default`, if that is one of its kind."""
    for option in _options(kind):
        if isinstance(option, type) and is_dataclass(option) and isinstance(value, Mapping):
            rest = _fields(default) if type(default) is option else {}
            return option(**arguments_of(option, {**rest, **value}, key))
        if get_origin(option) is list and isinstance(value, list):
            names = (v.get("name", n) if isinstance(v, dict) else n for n, v in enumerate(value))
            item = get_args(option)[0]
            return [_typed(item, v, f"{key}.{n}") for n, v in zip(names, value, strict=True)]
    try:
        return msgspec.convert(value, kind, strict=False)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"{key} must be {_in_words(kind)}, not {value!r:.80}") from error


def _options(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _in_words(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if len(_options(kind)) > 1:
        return " or ".join(map(_in_words, parts))
    if origin is Literal:
        return f"one of {', '.join(map(str, parts))}"
    if origin in (tuple, list):
        items = (*parts, ...) if origin is list else parts
        return f"[{', '.join('...' if each is ... else _in_words(each) for each in items)}]"
    if origin is dict and parts[1] is not Any:
        return f"a mapping from each name to {_in_words(parts[1])}"
    return "a mapping" if origin is dict or is_dataclass(kind) else _WORDS.get(kind, str(kind))
