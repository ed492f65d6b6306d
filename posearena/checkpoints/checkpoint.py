"""`model.ckpt`: self-contained, and only tensors and plain values."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from posearena.checkpoint_files import read_checkpoint, stamped
from posearena.checkpoints.built_in import Predictor, predictor_of
from posearena.checkpoints.model import Model, build_module
from posearena.errors import InputError, naming
from posearena.files import write_bytes
from posearena.inference import Estimator, Testing
from posearena.inference.exported import is_exported
from posearena.inference.wrappers import tested
from posearena.networks.trunks import Trunk
from posearena.settings import parameters, settings_of
from posearena.structures import Skeleton

if TYPE_CHECKING:
    from posearena.lightning_modules import PoseModule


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

    def module(self, trained: bool = True) -> "PoseModule":
        """The module in evaluation mode. Unless `trained`, its weights are random."""
        from posearena.lightning_modules import Optimizer

        trunk = replace(self.trunk, pretrained=False)
        with _fitting():
            module = build_module(self.model, self.skeleton, trunk, Optimizer())
            if trained:
                module.load_state_dict(self.state_dict)
        return module.eval()

    def predictor(self) -> "Predictor | PoseModule":
        """The `module`, or what stands in for it without Lightning."""
        model, trunk = self.model, replace(self.trunk, pretrained=False)
        with _fitting():
            if self.testing.decoder is None and (
                own := predictor_of(model.class_path, model.init_args, self.skeleton, trunk)
            ):
                own.load_state_dict(self.state_dict)
                return own.eval()
        return self.module()

    def estimator(self, module: "Predictor | PoseModule", precision: str = "auto") -> Estimator:
        """The estimator of this checkpoint's `module`, under its `testing`."""
        if (name := self.testing.decoder) is not None:
            from posearena.lightning_modules.bottom_up import BottomUpModule

            if not isinstance(module, BottomUpModule):
                raise InputError("testing.decoder does not apply to this kind of model")
            module.choose_decoder(name)
        estimator = tested(module.estimator(self.input_size, precision), self.testing)
        estimator.operate_at(self.min_score)
        estimator.category = self.category
        if self.testing.stage:  # Only a pass shows how many stacks there are.
            estimator([np.zeros((1, 1, 3), np.uint8)], [np.ones((1, 5))])
        return estimator


@contextmanager
def _fitting() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the checkpoint does not fit the network it names: {error}") from error
