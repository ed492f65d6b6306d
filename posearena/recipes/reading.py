"""Recipes: YAML files that fill the typed settings of one run, or of several to compare."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from posearena.errors import InputError, naming
from posearena.progress import say
from posearena.recipes.run import Run, run_of
from posearena.recipes.shipped import shipped_recipes
from posearena.recipes.trainer import with_class_defaults
from posearena.settings import flatten, nested, once, settings_of, take
from posearena.yamltext import load_yaml

# Another trunk or model does not inherit the arguments of the one that it replaces.
ARGUMENTS_OF = {"trunk.name": "trunk.options.", "model.class_path": "model.init_args."}
FOR_COMPARING = ("checkpoints", "results", "variants", "published")
MAX_RECIPE_BYTES = 1_000_000


def load_recipe(recipe: str | Path, overrides: Mapping[str, Any] | None = None) -> dict[str, Run]:
    """The runs of a YAML file or a shipped recipe, by name."""
    return runs_of(recipe, read_recipe(recipe), overrides)


def read_recipe(recipe: str | Path) -> dict[str, Any]:
    """A recipe's keys and values, unchecked."""
    path = _find(recipe)
    decode: Any = (
        partial(json.loads, object_pairs_hook=once) if path.suffix == ".json" else load_yaml
    )
    with naming(recipe):
        try:
            if not isinstance(content := decode(path.read_bytes()), dict):
                raise InputError("a recipe is a mapping with the key `model` or `models`")
            once(flatten(content))
        except (yaml.YAMLError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(str(error)) from error
        except RecursionError as error:
            raise InputError("settings are nested without end") from error
    return content


def runs_of(
    recipe: str | Path, content: Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> dict[str, Run]:
    """Lay each entry of `models` over the recipe's other keys, and check the result.

    `overrides` have dotted keys and come last: `budget.minutes` is for every model, and
    `models.gpn.budget.minutes` for one.
    """
    shared = {key: value for key, value in content.items() if key not in (*FOR_COMPARING, "models")}
    general, entries = dict(overrides or {}), models_of(recipe, content)
    with naming(recipe):
        own = {name: take(general, f"models.{name}.") for name in entries}
        if unknown := [key for key in general if key.startswith("models.")]:
            raise InputError(f"{unknown[0]} names none of the models {', '.join(entries)}")
        base = shared.pop("fine_tunes", None)
        runs = {name: parse_run(shared, entries[name], general, own[name]) for name in entries}
    if base and not all(run.init for run in runs.values()):
        say(f"Warning: {recipe} is for fine-tuning {base}. Without --init, it trains from scratch.")
    return runs


def models_of(recipe: str | Path, content: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each model's own settings. A recipe without `models` has one, which is named after it."""
    listed = content.get("models") or {re.sub(r"\W", "-", Path(recipe).stem): {}}
    with naming(recipe):
        listed = settings_of(dict[Any, dict[str, Any]], listed, "models")
        check_names(list(models := {str(name): entry for name, entry in listed.items()}))
    return models


def _find(recipe: str | Path) -> Path:
    shipped = shipped_recipes()
    path = Path(recipe) if Path(recipe).is_file() else shipped.get(str(recipe))
    if path is None:
        raise InputError(f"{recipe} is neither a file nor one of the recipes {', '.join(shipped)}")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise InputError(f"{recipe} is over {MAX_RECIPE_BYTES:,} bytes, so it is no recipe")
    return path


def beside(recipe: str | Path, source: str) -> Path:
    """A path in a recipe is relative to it. One that is not there, such as `vitpose`, stays."""
    return path if (path := Path(recipe).parent / source).exists() else Path(source)


def check_names(names: list[str]) -> None:
    """A model's name is also its folder's, beside `data` and the report."""
    for name in names:
        if re.search(r"[/\\\0]|^\.|^$|^data$|^report\.", name, re.IGNORECASE):
            raise InputError(f"a model cannot be named {name!r}, since that names its folder")
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("two models' names differ only in case, and would share a folder")


def dotted(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """One model's settings under dotted keys. A curriculum stage's key is its name."""
    stages = recipe.get("stages", [])
    if not (isinstance(stages, list) and all(isinstance(s, dict) and "name" in s for s in stages)):
        raise InputError("`stages` is a list, each entry of which has a `name`")
    if len({str(stage["name"]).casefold() for stage in stages}) < len(stages):
        raise InputError("two stages have the same name")
    if not isinstance(model := recipe.get("model", {}), Mapping):  # A class needs no more.
        recipe = {**recipe, "model": {"class_path": model}}
    return once(flatten({**recipe, "stages": {stage["name"]: stage for stage in stages}}))


def parse_run(*layers: Mapping[str, Any]) -> Run:
    """Lay settings over one another, check them, and fill in the defaults."""
    leaves: dict[str, Any] = {}
    for layer in map(dotted, layers):
        for key in layer:
            if budget := re.match(r"(stages\.[^.]+\.)?budget\.", key):
                take(leaves, budget[0])  # A budget in steps replaces one in minutes.
        for key, arguments in ARGUMENTS_OF.items():
            if key in layer.keys() & leaves.keys() and layer[key] != leaves[key]:
                take(leaves, arguments)
        leaves |= layer
    tree = nested({key: as_stored(key, value) for key, value in leaves.items()})
    if "stages" in tree:
        _complete_curriculum(tree)
    if isinstance(class_path := leaves.get("model.class_path"), str):
        tree["model"]["class_path"] = _imported(class_path)
    run = run_of(tree)
    return replace(run, trainer=with_class_defaults(run.trainer))


def as_stored(key: str, value: Any) -> Any:
    """A job's recipe and a run's record are JSON."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"{key} must be a plain and finite value, not {value!r:.80}") from error


def _imported(class_path: str) -> str:
    """A recipe is the user's own, so unlike a checkpoint it may name any module."""
    home, _, name = class_path.rpartition(".")
    try:
        return f"{import_module(home or 'posearena.lightning_modules').__name__}.{name}"
    except (ImportError, TypeError) as error:
        raise InputError(f"model.class_path: cannot import {class_path}: {error}") from error


def _complete_curriculum(tree: dict[str, Any]) -> None:
    """Lay each stage's optimiser over the run's. Without a budget, the run has the stages' sum."""
    try:
        stages = tree["stages"] = list(tree["stages"].values())
        total: Counter[str] = Counter()
        for stage in stages:
            stage["optimizer"] = tree.get("optimizer", {}) | stage.get("optimizer", {})
            total.update({unit: limit for unit, limit in stage["budget"].items() if limit})
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            "each stage needs a name, datasets and a budget like {minutes: 5}"
        ) from error
    if len(total) > 1:
        raise InputError("all stages' budgets must be in the same unit")
    tree.setdefault("budget", dict(total))
