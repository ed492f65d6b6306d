"""The recipe `auto`: settings that are chosen from the labels, and written out for editing."""

from collections.abc import Mapping
from dataclasses import asdict
from math import inf
from pathlib import Path
from typing import Any

import yaml

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.errors import InputError
from posearena.files import write_bytes
from posearena.formats.label_sets import set_paths
from posearena.formats.label_sets.joining import without_places
from posearena.inference.hardware import device_type
from posearena.outputs import Kind, claim, opens_with
from posearena.progress import say
from posearena.recipes.choices import Choice, input_choice, shape_choices, trunk_choice
from posearena.recipes.reading import read_recipe, runs_of
from posearena.recipes.shipped import AUTO
from posearena.recipes.survey import Survey
from posearena.settings import flatten, nested, settings_of
from posearena.structures import Annotations
from posearena.training.data import Data, usable_split
from posearena.training.fingerprints import labels_hash

BASE = "coco-small"  # It gives the models, and whatever is not chosen.
DEFAULT_MODEL = "one-stage"
_OPENING = "# Chosen by posearena for the labels "
_RECIPE = Kind("a chosen recipe", (".yaml",), opens_with(_OPENING.encode()))


def chosen_recipe(data: Data, out: Path, overrides: Mapping[str, Any], only: str | None) -> Path:
    """`out / "recipe.yaml"`, for the model `only` or for all. One that is there already stays."""
    sets = list(data.values()) if isinstance(data, Mapping) else [data] if data else []
    if len(sets) != 1:
        raise InputError("settings are chosen from one dataset's labels: give it as --data DIR")
    name = next(iter(data)) if isinstance(data, Mapping) else "own"
    labels = usable_split(set_paths(sets[0]), "train", overrides.get("data.category"))
    path, opening = out / "recipe.yaml", f"{_OPENING}{labels_hash(without_places(labels))}.\n"
    claim([(path, _RECIPE)])
    if path.exists():
        # A run that has begun can say better what has changed, and how to go on.
        if opening not in path.read_text("utf-8") and not any(out.glob("**/run.json")):
            raise InputError(f"{path} was chosen for other labels. Delete it, or change --out")
        say(f"The settings are those of {path}")
        return path

    base = read_recipe(BASE)
    models = list(base["models"])
    if only is not None and only not in models:
        raise InputError(f"choose one of {', '.join(models)} with --model")
    unwanted = tuple(f"models.{model}." for model in models if only not in (None, model))
    choices = [c for c in _choices(labels, overrides) if not min(c.settings).startswith(unwanted)]
    leaves = {key: value for key, value in flatten(base) if not key.startswith(unwanted)}
    for choice in choices:
        leaves |= choice.settings
    leaves |= {"data.dataset": name} | {k: overrides[k] for k in overrides.keys() & leaves.keys()}
    runs_of(AUTO, nested(leaves))  # Or a mistyped option would outlive its command.
    lines = [_line(c, overrides) for c in choices if c.settings.keys() - overrides.keys()]
    # A joint's name could hold a line break, and so end a comment.
    comments = "".join(f"# {' '.join(line.split())}\n" for line in lines)
    text = yaml.safe_dump(nested(leaves), sort_keys=False, default_flow_style=None)
    write_bytes(path, f"{opening}{comments}{text}".encode())
    say("\n  ".join([f"Chosen from the labels, and written to {path} for editing:", *lines]))
    return path


def _choices(labels: Annotations, overrides: Mapping[str, Any]) -> list[Choice]:
    on_gpu, survey = device_type(overrides.get("trainer.accelerator")) == "cuda", Survey.of(labels)
    size = input_choice(survey, on_gpu, labels.noun)
    asked = (size.settings | dict(overrides))["data.input_size"]
    shapes = shape_choices(survey, settings_of(int, asked, "data.input_size"), on_gpu)
    minutes = settings_of(float, overrides.get("budget.minutes", inf), "budget.minutes")
    trunk = trunk_choice(on_gpu, minutes)
    if starts := [value for key, value in overrides.items() if key.split(".")[-1] == "init"]:
        saved = asdict(Checkpoint.load(Path(starts[0])).trunk)
        settings = trunk.settings | dict(flatten({"trunk": saved}))
        trunk = Choice(settings, f"training starts from {starts[0]}")
    return [size, *shapes, trunk]


def _line(choice: Choice, overrides: Mapping[str, Any]) -> str:
    own = (key for key in choice.settings if key not in overrides)
    names = (f"{key.rpartition('.')[2]} {choice.settings[key]}" for key in own)
    return f"{', '.join(names)}: {choice.reason}."
