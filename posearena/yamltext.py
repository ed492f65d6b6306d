"""YAML as settings. A repeated key is a mistake, where PyYAML would keep the last in silence."""

import re
from typing import Any

import yaml

_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")  # YAML 1.1 takes 1e-5 for text.


class _Loader(yaml.SafeLoader):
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
    return yaml.load(text, _Loader)
