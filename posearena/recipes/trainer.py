"""The recipe's key `trainer`. It is read as LightningCLI reads it, class paths included."""

import json
from collections.abc import Mapping
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser
from lightning import Trainer

from posearena.errors import InputError


def with_class_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """With all the `init_args` of each callback and logger, as a run's record has them."""
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--trainer", type=dict[str, Any])
    try:
        parsed = parser.parse_object({"trainer": settings})
    except ArgumentError as error:
        raise InputError(f"trainer: {error}") from error
    return json.loads(parser.dump(parsed, format="json", skip_unset=False))["trainer"]


def trainer_arguments(settings: Mapping[str, Any], instantiate: bool = True) -> dict[str, Any]:
    """Every argument of the Trainer but `plugins`, by default with each class path an object."""
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Trainer, skip={"plugins"}, instantiate=False)
    try:
        parsed = parser.parse_object(dict(settings))
        return vars(parser.instantiate(parsed) if instantiate else parsed)
    except (ArgumentError, ValueError) as error:
        raise InputError(f"trainer: {error}") from error
