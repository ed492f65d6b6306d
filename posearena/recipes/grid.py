"""The values of a sweep, each combination of them, and the names that those give to models."""

import hashlib
import json
import re
from collections.abc import Container, Iterable, Mapping
from itertools import product
from math import prod
from typing import Any

from posearena.errors import InputError
from posearena.recipes.reading import ARGUMENTS_OF, as_stored

MAX_POINTS = 256
_LONGEST_SUFFIX = 100  # Characters, all ASCII. A folder's name has 255 bytes.
_SEED = re.compile(r"(models\..+\.)?seed")
_OF_THE_TRUTH = re.compile(r"(models\..+\.)?data\.(category|dataset|scenes\..+)")


class Grid:
    """Each dotted key's values, once each. `fixed` has the keys that are overridden besides."""

    def __init__(self, sweep: Mapping[str, Iterable[Any]], fixed: Container[str] = ()) -> None:
        self.values = {key: _checked(key, sweep[key], fixed) for key in sorted(sweep)}
        if (size := prod(map(len, self.values.values()))) > MAX_POINTS:
            raise InputError(f"a sweep has at most {MAX_POINTS} combinations, not {size:,}")

    @property
    def points(self) -> list[dict[str, Any]]:
        combinations = product(*self.values.values())
        return [dict(zip(self.values, each, strict=True)) for each in combinations]

    def suffix(self, point: Mapping[str, Any], keys: Container[str]) -> str:
        """Such as `-learning_rate-0.003`. No other value bears on it, so more can be added."""
        text = "".join(f"{self._label(key)}-{_spelt(point[key])}" for key in point if key in keys)
        return text if len(text) <= _LONGEST_SUFFIX else _marked(text[:_LONGEST_SUFFIX], text)

    def _label(self, key: str) -> str:
        """The key's last part, if no other key has it. A trunk's or class's name needs none."""
        last = key.rpartition(".")[2]
        if sum(other.rpartition(".")[2] == last for other in self.values) > 1:
            return f"-{_spelt(key)}"
        return "" if key.endswith(tuple(ARGUMENTS_OF)) else f"-{_spelt(last)}"


def _checked(key: str, values: Iterable[Any], fixed: Container[str]) -> list[Any]:
    if key in fixed:
        raise InputError(f"{key} is both swept and set to one value")
    if _SEED.fullmatch(key):
        raise InputError("seeds are averaged, not swept: give them as --seed 0 1 2")
    if _OF_THE_TRUTH.fullmatch(key):
        raise InputError(f"{key} cannot be swept, since all models are scored on the same labels")
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"the sweep of {key} takes a list of values, not {values!r:.80}")
    # numpy's numbers and arrays are no plain values.
    plain = as_stored(key, [each.tolist() if hasattr(each, "tolist") else each for each in values])
    if not plain:
        raise InputError(f"the sweep of {key} has no values")
    if any(isinstance(each, dict) for each in plain):
        raise InputError(f"the sweep of {key} has a mapping; sweep the keys within it")
    named: dict[str, Any] = {}
    for value in plain:
        if (twin := named.setdefault(_spelt(value), value)) != value:
            raise InputError(f"the values {twin!r} and {value!r} of {key} would share a folder")
    return list(named.values())


def _spelt(value: Any) -> str:
    """In characters that every file system and shell takes. 1e-3 and 0.001 are spelt alike."""
    if isinstance(value, list):
        return "_".join(map(_spelt, value)) or "none"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value)
    safe = re.sub(r"[^\w.-]+|\.$", "_", text, flags=re.ASCII)
    return text if text and safe == text else _marked(safe[-40:].strip("_."), text)


def _marked(shortened: str, whole: str) -> str:
    """A hash keeps apart what differs only in the part that is left out."""
    return f"{shortened}_{hashlib.sha256(whole.encode()).hexdigest()[:6]}"
