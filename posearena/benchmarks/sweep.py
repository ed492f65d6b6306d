"""`--sweep`: a comparison's lineup at each point of a grid of settings, joined into one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from posearena.benchmarks.lineup import Lineup, check_entry_names
from posearena.benchmarks.variants import Variant
from posearena.errors import InputError
from posearena.lightning_modules import Optimizer
from posearena.recipes.grid import Grid
from posearena.recipes.reading import models_of, parse_run, read_recipe
from posearena.recipes.run import Run
from posearena.settings import nested, once, take

_NOT_FOR_ALL_RUNS = "testing.", "variants.", "models."


def swept(
    lineup_of: Callable[[Mapping[str, Any]], Lineup],
    recipe: Path | str | None,
    overrides: Mapping[str, Any],
    sweep: Mapping[str, Iterable[Any]],
) -> Lineup:
    """Each model once for each combination of the values that concern it.

    `lineup_of` takes overrides. Those may name a recipe's model, or one of its swept copies.
    """
    grid, shared = Grid(sweep, overrides), dict(overrides)
    models = [] if recipe is None else models_of(recipe, read_recipe(recipe))
    originals = tuple(f"models.{name}." for name in models)
    for_copies = {
        key: shared.pop(key)
        for key in overrides
        if key.startswith("models.") and not key.startswith(originals)
    }
    families: dict[str, dict[str, dict[str, Run]]] = {}  # Each model's copies, and their seeds.
    entries: dict[str, Variant] = {}
    for point in grid.points:
        trained = dict(point)
        testing = Variant("", nested(take(trained, "testing.")))  # These need no other training.
        lineup = lineup_of(shared | trained)
        if not (lineup.runs or (lineup.entries and _all_for_predicting(point))):
            raise InputError(f"there is no model to sweep {', '.join(point)} on")
        copies = _Copies(lineup, grid, point)
        for model in lineup.runs:
            families.setdefault(model, {})[copies.name(model)] = copies.runs(model)
        entries |= dict(copies.entry(*entry, testing) for entry in lineup.entries.items())
    for family in families.values():
        _require_different({name: seeds[name] for name, seeds in family.items()})
    runs = once(copy for family in families.values() for copy in family.items())
    for name in sorted(runs, key=len, reverse=True):  # `x-1.` also begins `x-1.5.`.
        if own := take(for_copies, f"models.{name}."):
            runs[name] = {folder: parse_run(run.plain(), own) for folder, run in runs[name].items()}
    if for_copies:
        raise InputError(f"{min(for_copies)} names none of the models {', '.join(runs)}")
    lineup = replace(lineup, runs=runs, entries=entries, sweep=grid.values, published=[])
    check_entry_names([*{*lineup.jobs, *lineup.checkpoints, *entries}], list(lineup.results))
    return lineup


def _all_for_predicting(keys: Iterable[str]) -> bool:
    return all(key.startswith(("testing.", "variants.")) for key in keys)


class _Copies:
    """A lineup's runs and entries at one point of the grid, and with that point in their names."""

    def __init__(self, lineup: Lineup, grid: Grid, point: Mapping[str, Any]) -> None:
        self.lineup, self.grid, self.point = lineup, grid, point
        general = {key for key in point if not key.startswith(_NOT_FOR_ALL_RUNS)}
        self.keys: dict[str, set[str]] = {}  # The swept keys that each model's weights depend on.
        for model, seeds in lineup.runs.items():
            proposals = seeds[model].proposals
            inherited = self.keys.get(proposals.source, set()) if proposals else set()
            self.keys[model] = general | inherited | self._under(f"models.{model}.")

    def name(self, model: str) -> str:
        """A checkpoint's name, or a path, stays as it is."""
        return model + self.grid.suffix(self.point, self.keys.get(model, ()))

    def runs(self, model: str) -> dict[str, Run]:
        return {
            self.name(model) + folder.removeprefix(model): replace(
                run,
                proposals=run.proposals
                and replace(run.proposals, source=self.name(run.proposals.source)),
            )
            for folder, run in self.lineup.runs[model].items()
        }

    def entry(self, name: str, variant: Variant, testing: Variant) -> tuple[str, Variant]:
        """It takes its model, its detectors and its refiner from the same point."""
        detector, refiner = variant.detector, variant.refiner
        keys = self._under("testing.") | self._under(f"variants.{name}.")
        keys = keys.union(*(self.keys.get(model, ()) for model in variant.networks))
        copy = replace(
            variant.over(testing),
            model=self.name(variant.model),
            detector=detector and replace(detector, source=tuple(map(self.name, detector.sources))),
            refiner=refiner and self.name(refiner),
        )
        return name + self.grid.suffix(self.point, keys), copy

    def _under(self, prefix: str) -> set[str]:
        return {key for key in self.point if key.startswith(prefix)}


def _require_different(copies: Mapping[str, Run]) -> None:
    """A stage's own setting, or a model's own override, may leave a swept value without effect."""
    seen: dict[str, str] = {}
    for name, run in copies.items():
        effect = repr(replace(run, optimizer=Optimizer(), stages=run.curriculum))
        if (twin := seen.setdefault(effect, name)) != name:
            raise InputError(
                f"{twin} and {name} would be trained alike: each stage, or an override for that "
                "model, has its own value of a swept key"
            )
