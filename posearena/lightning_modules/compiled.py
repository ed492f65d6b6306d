"""`torch.compile` for training, whose crops have one shape."""

from typing import Any

import torch
from lightning import Callback, Trainer
from torch import nn
from torch._dynamo.exc import TorchDynamoException

from posearena.progress import say


class Compiled(Callback):
    """Compiles a module's `fixed_shape_parts` for as long as it trains.

    Validation runs them as they are, since each new shape of picture would be compiled again.
    """

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            say("Compiling the network, which can take minutes. The budget starts afterwards.")
        torch.compiler.reset()  # An earlier stage's networks would count towards a limit.
        for part in module.fixed_shape_parts():
            part.forward = _Forward(part)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        for part in module.fixed_shape_parts():
            del part.forward


class _Forward:
    def __init__(self, part: nn.Module) -> None:
        self.plain, self.compiled = part.forward, torch.compile(part.forward, dynamic=False)

    def __call__(self, *inputs: Any) -> Any:
        if torch.is_grad_enabled():
            try:
                return self.compiled(*inputs)
            except TorchDynamoException as error:
                say(f"Training goes on uncompiled: {str(error).splitlines()[0]}")
                self.compiled = self.plain
        return self.plain(*inputs)
