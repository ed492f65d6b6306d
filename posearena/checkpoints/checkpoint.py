"""`model.ckpt`: self-contained, and only tensors and plain values."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.metadata import entry_points
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from posearena.errors import InputError, naming
from posearena.files import write_bytes
from posearena.inference import Estimator, Testing
from posearena.inference.exported import is_exported
from posearena.inference.wrappers import tested
from posearena.lightning_modules import Optimizer, PoseModule
from posearena.lightning_modules.bottom_up import BottomUpModule
from posearena.lightning_modules.saving import SHARED_ARGUMENTS, read_checkpoint, stamped
from posearena.networks.trunks import Trunk
from posearena.settings import arguments_of, parameters, settings_of
from posearena.structures import Skeleton

PLUGINS = "posearena.plugins"


@dataclass(frozen=True)
class Model:
    """A `PoseModule` subclass, and its own constructor arguments as plain values."""

    class_path: str
    init_args: dict[str, Any] = field(default_factory=dict)


def build_module(
    model: Model, skeleton: Skeleton, trunk: Trunk, optimizer: Optimizer
) -> PoseModule:
    """Construct a module, importing only from this package and its installed plugins."""
    cls, own = resolve(model)
    return cls(skeleton=skeleton, trunk=trunk, optimizer=optimizer, **own)


def resolve(model: Model) -> tuple[Any, dict[str, Any]]:
    """A trusted module's class, and its own arguments in their declared types."""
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


def save_torch(path: Path, content: dict[str, Any]) -> None:
    # torch's own writer would hide that the disk is full.
    with BytesIO() as buffer:
        torch.save(content, buffer)
        write_bytes(path, buffer.getvalue())


@dataclass(frozen=True)
class Checkpoint:
    """What it takes to rebuild a trained module.

    Attributes:
        min_score: The operating threshold under `testing`, once `fit` has chosen it.
        category: What the bodies that it was trained on are called.
    """

    model: Model
    trunk: Trunk
    skeleton: Skeleton
    input_size: int
    state_dict: dict[str, Any]
    testing: Testing = field(default_factory=Testing)
    min_score: float | None = None
    category: str = "person"

    def header(self) -> dict[str, Any]:
        """All but the weights, as plain values."""
        return stamped({key: value for key, value in vars(self).items() if key != "state_dict"})

    def save(self, path: Path) -> None:
        weights = {name: tensor.cpu() for name, tensor in self.state_dict.items()}
        save_torch(path, self.header() | {"state_dict": weights})

    @classmethod
    def load(cls, path: Path) -> Self:
        """`path` is a checkpoint, or a run's folder."""
        path = path / "model.ckpt" if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"{path}: there is no such checkpoint")
        if is_exported(path):
            raise InputError(f"{path} is an exported model, and this takes a checkpoint")
        content = read_checkpoint(path)
        own = {key: content[key] for key in parameters(cls) if key in content}
        with naming(f"{path} is damaged"):
            return settings_of(cls, own)

    def tested(self, changes: Mapping[str, Any]) -> Self:
        """With these plain values laid over its `testing`."""
        return replace(self, testing=self.testing.changed(changes))

    def module(self, trained: bool = True) -> PoseModule:
        """The module in evaluation mode. Unless `trained`, its weights are random."""
        trunk = replace(self.trunk, pretrained=False)
        try:
            module = build_module(self.model, self.skeleton, trunk, Optimizer())
            if trained:
                module.load_state_dict(self.state_dict)
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"the checkpoint does not fit the network it names: {error}"
            ) from error
        return module.eval()

    def estimator(self, module: PoseModule, precision: str = "auto") -> Estimator:
        """The estimator of this checkpoint's `module`, under its `testing`."""
        if (name := self.testing.decoder) is not None:
            if not isinstance(module, BottomUpModule):
                raise InputError("testing.decoder does not apply to this kind of model")
            module.choose_decoder(name)
        estimator = tested(module.estimator(self.input_size, precision), self.testing)
        estimator.operate_at(self.min_score)
        estimator.category = self.category
        if self.testing.stage:  # Only a pass shows how many stacks there are.
            estimator([np.zeros((1, 1, 3), np.uint8)], [np.ones((1, 5))])
        return estimator
