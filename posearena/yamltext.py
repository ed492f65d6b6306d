"""YAML as settings. A repeated key is a mistake, where PyYAML would keep the last in silence."""

import re
from typing import Any

import yaml

MAX_BYTES = 2**20
MAX_DEPTH = 50
MAX_VALUES = 200_000  # With every alias written out.

_LONGEST_NUMBER = 100  # Characters. YAML 1.1 has numbers in base 60, which take quadratic time.
_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")  # YAML 1.1 takes 1e-5 for text.


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._extents: dict[str, int] = {}  # The values within each finished anchor.

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        line, is_alias = event.start_mark.line + 1, isinstance(event, yaml.AliasEvent)
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise yaml.YAMLError(f"line {line} is nested more than {MAX_DEPTH} deep")
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if is_alias and event.anchor not in self._extents:
            raise yaml.YAMLError(f"the alias on line {line} is nested without end")
        self._values += self._extents[event.anchor] if is_alias else 1
        if self._values > MAX_VALUES:
            raise yaml.YAMLError(
                f"by line {line} it has over {MAX_VALUES:,} values, with its aliases written out"
            )
        if event.anchor and not is_alias:
            self._extents[event.anchor] = self._values - before
        if isinstance(node, yaml.ScalarNode) and len(node.value) > _LONGEST_NUMBER:
            node.tag = self.DEFAULT_SCALAR_TAG
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, lines = super().compose_mapping_node(anchor), dict[str, int]()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in lines:
                    raise yaml.YAMLError(
                        f"the key {key.value!r} is given twice, on lines {lines[key.value]} and "
                        f"{key.start_mark.line + 1}"
                    )
                lines[key.value] = key.start_mark.line + 1
                if _EXPONENT.match(key.value):
                    key.tag = self.DEFAULT_SCALAR_TAG  # A model may be named after its rate.
        return node


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+.0123456789"))


def load_yaml(text: str | bytes) -> Any:
    """Plain values. Every fault, and anything past the limits, is a `yaml.YAMLError`."""
    if len(text) > MAX_BYTES:
        raise yaml.YAMLError(f"YAML is limited to {MAX_BYTES >> 20} MiB")
    try:
        return yaml.load(text, _Loader)
    except (ValueError, LookupError, AttributeError) as error:  # Such as the date 2024-13-01.
        raise yaml.YAMLError(f"a value is not of the type that it is written as: {error}") from None
