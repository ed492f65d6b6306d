"""YAML as settings. A repeated key is a mistake, where PyYAML would keep the last in silence."""

from typing import Any

import yaml


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, lines = super().compose_mapping_node(anchor), dict[str, int]()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in lines:
                    raise yaml.YAMLError(
                        f"the key {key.value!r} is on line {lines[key.value]} and again on line "
                        f"{key.start_mark.line + 1}"
                    )
                lines[key.value] = key.start_mark.line + 1
        return node


def load_yaml(text: str | bytes) -> Any:
    return yaml.load(text, _Loader)
