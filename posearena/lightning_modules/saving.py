"""A module's constructor arguments in its checkpoints, as plain values, and the way back."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, is_dataclass
from inspect import signature
from itertools import islice
from pathlib import Path
from typing import Any, Self, get_type_hints

import msgspec
import torch
from lightning import LightningModule

from posearena import __version__
from posearena.datamodules import DataSettings, PoseDataModule
from posearena.errors import InputError
from posearena.inference import Testing
from posearena.lightning_modules.optimizer import Optimizer
from posearena.structures import Skeleton

FORMAT_VERSION = 3
SHARED_ARGUMENTS = {"skeleton", "trunk", "optimizer"}  # Of every module, and not its own.


def stamped(header: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's settings as plain values, with the versions that wrote them."""
    return {"format_version": FORMAT_VERSION, "posearena": __version__} | _plain(header)


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    def whole(value: Any) -> Any:
        # Given a dataclass itself, msgspec would leave out any default that it filled in.
        if is_dataclass(value) and not isinstance(value, type):
            return asdict(value)
        return _plain(value) if isinstance(value, Mapping) else value

    return msgspec.to_builtins({key: whole(value) for key, value in values.items()})


def typed(cls: type, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Plain arguments of a constructor, in the types that it declares."""
    types = get_type_hints(cls.__init__)  # type: ignore[misc]
    try:
        return {key: msgspec.convert(v, types.get(key, Any)) for key, v in arguments.items()}
    except msgspec.ValidationError as error:
        raise InputError(f"{cls.__name__}: {error}") from error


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
        arguments = typed(cls, shared | saved["model"]["init_args"]) | changes
        module = cls(
            **{"optimizer": Optimizer()} | arguments if "optimizer" in wanted else arguments
        )
        module.on_load_checkpoint(saved)
        module.load_state_dict(saved["state_dict"], strict)
        return module.to(map_location or "cpu")
