"""Opening the recipes, checkpoints and ONNX files that were stored before a setting existed."""

from copy import deepcopy
from typing import Any

from posearena.settings import plain, settings_of
from posearena.structures import Skeleton

# Each setting added since format 1 whose default is not what format 1 did, and the value that is.
# All other new settings take their defaults.
ADDED: dict[str, Any] = {
    "testing.mirror": False,
    "optimizer.name": "adamw",
    "optimizer.transformer_rate": 1.0,
    "optimizer.layer_decay": 1.0,
    "optimizer.wide_rate": 1.0,
    "trunk.neck": "fpn",
}
ADDED_TO_MODELS: dict[str, dict[str, Any]] = {"MaskRCNN": {"max_oks": 1.0}}
OLD_MAX_PEOPLE = 64  # The default of formats 1 and 2, which they store like any other setting.


def upgraded(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """A recipe, or a checkpoint's header, with the old values of the settings that it lacks."""
    tree = deepcopy(stored)
    for key, value in ADDED.items():
        _fill(tree, key, value)
        for stage in tree.get("stages", []) if key.startswith("optimizer.") else []:
            _fill(stage, key, value)
    home, _, name = tree["model"]["class_path"].rpartition(".")
    for key, value in ADDED_TO_MODELS.get(name, {}).items():
        if home.startswith("posearena."):
            _fill(tree, f"model.init_args.{key}", value)
    if version < 3:
        _from_format_2(tree, *tree["model"].get("init_args", {}).values())
    return tree


def upgraded_export(stored: dict[str, Any]) -> dict[str, Any]:
    """An ONNX file's header. Its format 1 was written beside checkpoints of format 2."""
    tree = deepcopy(stored)
    if tree["format_version"] < 2:
        _from_format_2(tree, tree["decoding"])
    return tree


def _from_format_2(tree: dict[str, Any], *decoders: Any) -> None:
    """Formats 1 and 2 mirrored even a skeleton with no known sides. Their limit on people goes."""
    for settings in decoders:
        if isinstance(settings, dict) and settings.get("max_people") == OLD_MAX_PEOPLE:
            settings["max_people"] = None
    if "skeleton" in tree and tree["testing"]["mirror"] is not False:
        skeleton = settings_of(Skeleton, tree["skeleton"], "skeleton")
        tree["skeleton"] = plain(skeleton.mirrored_anyway())


def _fill(tree: dict[str, Any], key: str, value: Any) -> None:
    *parents, leaf = key.split(".")
    for parent in parents:
        tree = tree.setdefault(parent, {})
    tree.setdefault(leaf, value)
