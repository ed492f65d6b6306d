"""The module that a recipe or a checkpoint names."""

import sys
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from posearena.errors import InputError
from posearena.networks.trunks import Trunk
from posearena.settings import arguments_of
from posearena.structures import Skeleton

if TYPE_CHECKING:
    from posearena.lightning_modules import Optimizer, PoseModule

PLUGINS = "posearena.plugins"


@dataclass(frozen=True)
class Model:
    """A `PoseModule` subclass, and its own constructor arguments as plain values."""

    class_path: str
    init_args: dict[str, Any] = field(default_factory=dict)


def build_module(
    model: Model, skeleton: Skeleton, trunk: Trunk, optimizer: "Optimizer"
) -> "PoseModule":
    """Construct a module, importing only from this package and its installed plugins."""
    cls, own = resolve(model)
    return cls(skeleton=skeleton, trunk=trunk, optimizer=optimizer, **own)


def resolve(model: Model) -> tuple[Any, dict[str, Any]]:
    """A trusted module's class, and its own arguments in their declared types."""
    from posearena.lightning_modules import PoseModule  # Predicting seldom needs Lightning.
    from posearena.lightning_modules.saving import SHARED_ARGUMENTS

    home, _, name = model.class_path.rpartition(".")
    if home not in sys.modules and not _is_trusted(home):
        raise InputError(
            f"{model.class_path} is not part of posearena: import {home} first, or install it "
            f"with an entry point in the group {PLUGINS}"
        )
    cls = getattr(import_module(home), name, None)
    if not (isinstance(cls, type) and issubclass(cls, PoseModule)):
        raise InputError(f"{model.class_path} is not a PoseModule")
    return cls, arguments_of(cls, model.init_args, "model.init_args", SHARED_ARGUMENTS)


def _is_trusted(module: str) -> bool:
    trusted = ["posearena", *(plugin.module for plugin in entry_points(group=PLUGINS))]
    return any(f"{module}.".startswith(f"{each}.") for each in trusted)
