"""The options that `fit`, `compare` and `demo` share."""

import argparse
import re
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import yaml

from posearena.errors import InputError
from posearena.yamltext import load_yaml


def yaml_value(text: str) -> Any:
    try:
        return load_yaml(text)
    except yaml.YAMLError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a YAML value: {error}") from error


# Each is short for a dotted override of the recipe.
SHORTCUTS: list[tuple[str, str, Callable[[str], Any], str, str]] = [
    ("--minutes", "budget.minutes", float, "M", "a model's whole training budget"),
    ("--steps", "budget.steps", int, "N", "the budget in optimiser steps"),
    ("--epochs", "budget.epochs", float, "N", "the budget in passes over the data"),
    ("--batch-size", "data.batch_size", int, "N", "over all devices together"),
    ("--init", "init", str, "MODEL", "start from this checkpoint, or run's folder"),
    ("--unlabelled", "unlabelled.source", str, "PATH", "also learn from this video or folder"),
    ("--devices", "trainer.devices", yaml_value, "N", "as in Lightning's Trainer"),
    ("--precision", "trainer.precision", str, "P", "auto, bf16-mixed, 16-mixed or 32-true"),
    ("--save_seconds", "save_seconds", float, "S", "how often to save the state for resuming"),
    ("--seed", "seed", int, "S", "of the weights, the data's order and the augmentation"),
]


def add_training_options(parser: argparse.ArgumentParser, skip: Container[str] = ()) -> None:
    """`skip` has the flags, such as `--seed`, that the command declares in its own way."""
    for flag, key, kind, placeholder, text in SHORTCUTS:
        if flag not in skip:
            parser.add_argument(flag, dest=key, type=kind, metavar=placeholder, help=text)
    parser.add_argument("--wandb", action="store_true", help="also log to Weights & Biases")
    parser.add_argument(
        "--no-pretrained", dest="trunk.pretrained", action="store_const", const=False,
        help="start the trunk (backbone) from random weights",
    )  # fmt: skip
    parser.epilog = "Any setting of the recipe can be overridden, as in --data.input_size 512."


def add_category(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--category", metavar="NAME", help="which one, if the labels have several")


def add_recipe_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe", metavar="RECIPE", help="a YAML file, a shipped recipe's name, or auto"
    )
    parser.add_argument(
        "--data", action="append", default=[], metavar="[NAME=]PATH",
        help="a dataset's folder or a file of labels; repeat it to join label sets",
    )  # fmt: skip
    add_category(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_training_options(parser)


def add_dotted(parser: argparse.ArgumentParser, arguments: list[str], section: str) -> list[str]:
    """Declare each `--SECTION.KEY` that is among the arguments, and return their names."""
    flags = dict.fromkeys(argument.partition("=")[0] for argument in arguments)
    keys = [flag[2:] for flag in flags if re.fullmatch(rf"--{section}\..+", flag)]
    for key in keys:
        parser.add_argument(f"--{key}", dest=key, type=yaml_value, default=argparse.SUPPRESS)
    return keys


def parse(
    parser: argparse.ArgumentParser, arguments: list[str]
) -> tuple[argparse.Namespace, dict[str, Any]]:
    """The declared options, and the recipe's overrides under dotted keys."""
    keys = [key for _, key, *_ in SHORTCUTS]
    keys += ["trunk.pretrained", "testing.scales", "testing.mirror"]
    keys += add_dotted(parser, arguments, r"(?!detector\.)\w+")  # A detector is no recipe's key.
    options = parser.parse_args(arguments)
    given = {key: value for key, value in vars(options).items() if key in keys}
    return options, {key: value for key, value in given.items() if value is not None}


def label_sets(given: list[str]) -> list[Path] | dict[str, list[Path]] | None:
    """Any number of `--data PATH`, or any number of `--data NAME=PATH`."""
    if not (named := [item for item in given if "=" in item and not Path(item).exists()]):
        return list(map(Path, given)) or None
    if len(named) < len(given):
        raise InputError("give every --data as PATH, or every one as NAME=PATH")
    sets: dict[str, list[Path]] = {}
    for name, _, path in (item.partition("=") for item in named):
        sets.setdefault(name, []).append(Path(path))
    return sets
