"""A module's constructor arguments in its checkpoints, as plain values, and the way back."""

from collections.abc import Mapping
from contextlib import suppress
from inspect import signature
from itertools import islice
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningModule

from posearena import __version__
from posearena.datamodules import DataSettings, PoseDataModule
from posearena.errors import InputError
from posearena.inference import Testing
from posearena.lightning_modules.optimizer import Optimizer
from posearena.settings import arguments_of, plain
from posearena.structures import Skeleton

FORMAT_VERSION = 3
SHARED_ARGUMENTS = {"skeleton", "trunk", "optimizer"}  # Of every module, and not its own.


def stamped(header: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's settings as plain values, with the versions that wrote them."""
    return {"format_version": FORMAT_VERSION, "posearena": __version__} | plain(header)


class SelfDescribing(LightningModule):
    """Its checkpoints say how to build it again."""

    skeleton: Skeleton
    optimizer: Optimizer

    def __new__(cls, *given: Any, **named: Any) -> Self:
        # A checkpoint holds these, and no subclass need remember to save them.
        module = super().__new__(cls)
        bound = signature(cls.__init__).bind_partial(module, *given, **named)
        bound.apply_defaults()
        vars(module)["_arguments"] = dict(islice(bound.arguments.items(), 1, None))
        return module

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Make the Trainer's checkpoint one that `load_estimator` and the commands open too."""
        data = getattr(self.trainer, "datamodule", None)
        settings = data.settings if isinstance(data, PoseDataModule) else DataSettings()
        given, mirror = vars(self)["_arguments"], settings.augmentation.mirror
        own = {key: value for key, value in given.items() if key not in SHARED_ARGUMENTS}
        header = {
            "model": {
                "class_path": f"{type(self).__module__}.{type(self).__name__}",
                "init_args": own,
            },
            "trunk": given.get("trunk"),
            "optimizer": self.optimizer,
            "skeleton": self.skeleton.mirrored_anyway() if mirror else self.skeleton,
            "input_size": settings.input_size,
            "testing": Testing(mirror=False if mirror is False else None),
        }
        # An argument that is no plain value costs only this: the Trainer can still resume.
        with suppress(TypeError):
            checkpoint |= stamped(header) | checkpoint

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: Path | str,
        map_location: Any = None,
        strict: bool = True,
        **changes: Any,
    ) -> Self:
        """Rebuild a module from a Trainer's checkpoint or a `model.ckpt`. Nothing is downloaded.

        Args:
            map_location: The device to put it on. By default, the CPU.
            changes: Arguments of the constructor, in place of the saved ones.
        """
        changes.pop("weights_only", None)  # It always is.
        saved = torch.load(checkpoint_path, "cpu", weights_only=True)
        if saved.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{checkpoint_path} is not a checkpoint of format {FORMAT_VERSION}. "
                "posearena.load_estimator and --init open earlier ones"
            )
        wanted = signature(cls.__init__).parameters.keys()
        shared = {key: saved[key] for key in SHARED_ARGUMENTS & wanted if saved.get(key)}
        if "trunk" in shared:
            shared["trunk"] = shared["trunk"] | {"pretrained": False}
        arguments = arguments_of(cls, shared | saved["model"]["init_args"]) | changes
        module = cls(
            **{"optimizer": Optimizer()} | arguments if "optimizer" in wanted else arguments
        )
        module.on_load_checkpoint(saved)
        module.load_state_dict(saved["state_dict"], strict)
        return module.to(map_location or "cpu")
