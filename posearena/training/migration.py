"""Opening the recipes and checkpoints that were stored before a setting existed."""

from collections.abc import Mapping
from typing import Any

# Each setting added since format 1 whose default is not what format 1 did, and the value that is.
# All other new settings take their defaults. A model's own are under the name of its class, as in
# `GPN.targets.sigma`.
ADDED: dict[str, Any] = {
    "testing.mirror": False,
    "optimizer.name": "adamw",
    "MaskRCNN.max_oks": 1.0,
}


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe, or a checkpoint's content, with the old values of the settings that it lacks."""
    tree = dict(stored)
    own = tree["model"]["class_path"].rpartition(".")[2]
    for key, value in ADDED.items():
        first, *rest = key.split(".")
        if first[0].isupper() and first != own:
            continue
        *parents, leaf = ["model", "init_args", *rest] if first == own else [first, *rest]
        branch = tree
        for parent in parents:
            branch[parent] = dict(branch.get(parent, {}))  # A copy, so `stored` stays as it is.
            branch = branch[parent]
        branch.setdefault(leaf, value)
    return tree
