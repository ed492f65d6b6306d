"""A checkpoint's header: the arguments of its module as plain values, and the way back."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from lightning import LightningModule

from posearena.checkpoint_files import read_checkpoint, stamped
from posearena.datamodules import DataSettings, PoseDataModule
from posearena.errors import naming
from posearena.lightning_modules.optimizer import Optimizer
from posearena.settings import arguments_of, defaults, parameters
from posearena.structures import Skeleton

SHARED_ARGUMENTS = {"skeleton", "trunk", "optimizer"}  # Of every module, and not its own.


class SelfDescribing(LightningModule):
    """Its checkpoints say how to build it again."""

    skeleton: Skeleton
    optimizer: Optimizer

    def __new__(cls, *given: Any, **named: Any) -> Self:
        # A checkpoint holds these, and no subclass need remember to save them.
        module = super().__new__(cls)
        # What a subclass takes as `*args` goes on to its base class, in that one's order.
        places = (k for k, p in parameters(cls).items() if p.kind is not p.KEYWORD_ONLY)
        vars(module)["_arguments"] = defaults(cls) | dict(zip(places, given, strict=False)) | named
        return module

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Make the Trainer's checkpoint one that `load_estimator` and the commands open too."""
        data = getattr(self.trainer, "datamodule", None)
        settings = data.settings if isinstance(data, PoseDataModule) else DataSettings()
        given = vars(self)["_arguments"]
        own = {key: value for key, value in given.items() if key not in SHARED_ARGUMENTS}
        header = {
            "model": {
                "class_path": f"{type(self).__module__}.{type(self).__name__}",
                "init_args": own,
            },
            "trunk": given.get("trunk"),
            "optimizer": self.optimizer,
            "skeleton": settings.trained_skeleton(self.skeleton),
            "input_size": settings.input_size,
            "testing": settings.trained_testing(),
        }
        if isinstance(data, PoseDataModule):
            header["category"] = data.category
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
        saved, wanted = read_checkpoint(checkpoint_path), parameters(cls)
        # A `model.ckpt` has no optimizer, and a plugin's constructor may have no default for it.
        stored = {key: saved.get(key) or {} for key in SHARED_ARGUMENTS & wanted.keys()}
        if "trunk" in stored:
            stored["trunk"] = stored["trunk"] | {"pretrained": False}
        stored |= saved["model"].get("init_args", {})
        kept = {key: value for key, value in stored.items() if key not in changes}
        with naming(checkpoint_path):
            module = cls(**arguments_of(cls, kept, skip=changes), **changes)
        module.on_load_checkpoint(saved)
        module.load_state_dict(saved["state_dict"], strict)
        return module.to(map_location or "cpu")
