"""`fit`: one model, through one stage or a curriculum."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from posearena.benchmarks.lone_run import measure_run
from posearena.distributed.ranks import Ranks
from posearena.errors import InputError
from posearena.recipes.reading import read_recipe, runs_of
from posearena.recipes.shipped import AUTO
from posearena.training.auto import DEFAULT_MODEL, chosen_recipe
from posearena.training.curriculum import Curriculum
from posearena.training.data import Data
from posearena.training.folder import RunFolder
from posearena.training.load import sharing_cores
from posearena.training.validation import claim_results, score_line, validate


def fit(
    recipe: str | Path,
    out: str | Path,
    data: Data = None,
    overrides: Mapping[str, Any] | None = None,
    model: str | None = None,
    wandb: bool = False,
    *,
    category: str | None = None,
    score: bool = True,
) -> Path:
    """Train one model, or go on with an interrupted run, and return the path of `model.ckpt`.

    Args:
        recipe: A YAML file, the name of a shipped recipe, or `auto` to choose from the labels.
        data: A dataset's folder or a file of labels; a list of such label sets, to be joined; or
            any of those by dataset name.
        overrides: Settings under dotted keys, such as `{"budget.minutes": 5}`.
        model: Which one, if the recipe has several.
        wandb: Also log to Weights & Biases.
        category: The one kind of body to learn. It is short for the override `data.category`.
        score: End by saving the results of the validation split in `out`, and printing their score.
    """
    overrides = {**(overrides or {}), **({"data.category": category} if category else {})}
    if recipe == AUTO:
        recipe = chosen_recipe(data, Path(out), overrides, model or DEFAULT_MODEL)
    content = read_recipe(recipe)
    if isinstance(models := content.get("models"), dict) and model in models:
        content["models"] = {model: models[model]}  # An override may suit this model alone.
    runs = runs_of(recipe, content, overrides)
    name = next(iter(runs)) if model is None and len(runs) == 1 else model
    if name is None or name not in runs:
        raise InputError(f"{recipe}: choose one of {', '.join(runs)} with --model")
    folder = RunFolder(Path(out))
    with (
        Ranks(runs[name].trainer) as ranks,
        folder.locked() if ranks.leads else nullcontext(),
        sharing_cores(),
    ):
        curriculum = Curriculum(name, runs[name], data, folder, ranks)
        if score:
            claim_results(folder, curriculum.truth)
        curriculum.train(wandb)
        ranks.say(f"{name} is trained: {folder.model}")
        if score:
            validate(folder, curriculum.truth, ranks, curriculum.precision)
    if score and ranks.leads:
        print(score_line(folder, curriculum.truth), flush=True)
        measure_run(folder, curriculum.truth, curriculum.precision, ranks.device)
    return folder.model
