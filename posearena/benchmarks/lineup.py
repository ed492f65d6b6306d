"""Who takes part in a comparison: runs to train, finished checkpoints and result files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from posearena.benchmarks.published import Published
from posearena.benchmarks.results import seed_folder, with_tracker
from posearena.errors import InputError, naming
from posearena.importing import uncollected
from posearena.leaderboard.board import check_name
from posearena.settings import nested, settings_of, take
from posearena.tracking import METHODS

if TYPE_CHECKING:
    from posearena.benchmarks.variants import Variant
    from posearena.inference.hardware import Devices
    from posearena.recipes.run import Run

Files = Mapping[str, Path | str]

_FOR_PREDICTING = ("trainer.accelerator", "trainer.devices", "trainer.precision")
_FOR_SCORING = ("testing.", "data.category")


@dataclass(frozen=True)
class Lineup:
    """Every kind of entry, by name.

    Attributes:
        runs: For each model, the run of each seed under the name of its folder.
        entries: The ways in which those runs and the checkpoints are entered.
        accelerator, devices, precision: What all models predict with, on the first device.
        min_score: A threshold for every entry, in place of its own.
        parallel: How the runs share the devices.
        published: Papers' tables, to set the entries beside.
        sweep: The values of each setting that is swept.
    """

    runs: dict[str, dict[str, "Run"]]
    checkpoints: dict[str, Path]
    results: dict[str, Path]
    entries: dict[str, "Variant"]
    accelerator: str | None
    devices: "Devices"
    precision: str
    published: list[Published] = field(default_factory=list)
    min_score: float | None = None
    parallel: str = "auto"
    sweep: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        recipe: Path | str | None,
        overrides: Mapping[str, Any],
        seeds: Sequence[int],
        checkpoints: Files,
        results: Files,
        pipeline: Mapping[str, Any],
    ) -> Self:
        """A recipe's own entries, and then those given here.

        `pipeline` has the `detector`, `boxes` or `refiner` of each network that names none.
        """
        general = {k: v for k, v in overrides.items() if not k.startswith("variants.")}
        runs, listed = ({}, {}) if recipe is None else _read(recipe, general, seeds)
        saved, scored = (
            [*listed.get(key, []), *((name, Path(path)) for name, path in given.items())]
            for key, given in (("checkpoints", checkpoints), ("results", results))
        )
        jobs = [job for each in runs.values() for job in each.items()]
        models = [*runs, *dict(saved)]
        entries = _entries(recipe, models, overrides, pipeline) if models else {}
        folders = [name for name, _ in (*jobs, *saved)] + [n for n in entries if n not in models]
        check_entry_names(folders, [name for name, _ in scored])
        if not models and (pipeline or any(key.startswith("testing.") for key in overrides)):
            raise InputError("testing, detectors and refiners are for models, not result files")
        if jobs:
            settings = {f"trainer.{key}": value for key, value in jobs[0][1].trainer.items()}
        else:
            settings = {k: v for k, v in general.items() if not k.startswith(_FOR_SCORING)}
            settings |= {"seed": seeds} if seeds else {}
            if unused := settings.keys() - _FOR_PREDICTING:
                raise InputError(f"{min(unused)} is for training, and nothing here is trained")
        accelerator, devices, precision = map(settings.get, _FOR_PREDICTING)
        where = accelerator, 1 if devices is None else devices, precision or "auto"
        if untrained := [n for n, each in entries.items() if each.tune and each.model not in runs]:
            raise InputError(f"{untrained[0]}: tune needs a model that the recipe trains")
        published = [] if recipe is None else _published(recipe, [*entries, *dict(scored)])
        return cls(runs, dict(saved), dict(scored), entries, *where, published)

    @property
    def jobs(self) -> dict[str, "Run"]:
        """Every run, under the name of its folder."""
        return {folder: run for each in self.runs.values() for folder, run in each.items()}

    def seeds_of(self, model: str) -> list[int]:
        """A checkpoint has none."""
        return [run.seed for run in self.runs.get(model, {}).values()]

    def place(self, out: Path, name: str, seed: int = 0) -> str:
        """Where a model of this name is, counting seeds from 0. Any other name is a path."""
        if name in self.runs:
            return str(out / list(self.runs[name])[seed])
        return str(self.checkpoints.get(name, name))


def _entries(
    recipe: Path | str | None,
    models: list[str],
    overrides: Mapping[str, Any],
    pipeline: Mapping[str, Any],
) -> dict[str, "Variant"]:
    with uncollected():
        from posearena.benchmarks.variants import Variant, entered, read_variants
        from posearena.inference.detectors import DetectorSettings
        from posearena.recipes.reading import read_recipe

    rest = dict(overrides)
    listed = {} if recipe is None else read_recipe(recipe).get("variants") or {}
    with naming(recipe or "without a recipe"):
        variants = read_variants(recipe or "", listed, take(rest, "variants."), models)
    if isinstance(source := pipeline.get("detector"), str | Path):
        pipeline = {**pipeline, "detector": DetectorSettings(str(source))}
    shared = Variant("", nested(take(rest, "testing.")), **pipeline)
    return {name: variant.over(shared) for name, variant in entered(models, variants).items()}


def _published(recipe: Path | str, entries: list[str]) -> list[Published]:
    with uncollected():
        from posearena.recipes.reading import read_recipe

    known = {*entries, *(with_tracker(name, method) for name in entries for method in METHODS)}
    with naming(recipe):
        tables = settings_of(
            list[Published], read_recipe(recipe).get("published") or [], "published"
        )
        if unknown := [name for table in tables for name in table.rows if name not in known]:
            raise InputError(f"published: the row {unknown[0]} names none of the entries")
    return tables


def check_entry_names(folders: list[str], files: list[str]) -> None:
    if not folders + files:
        raise InputError(
            "there is nothing to compare: give --data, a recipe, --checkpoint or --results"
        )
    for name, count in Counter(folders + files).items():
        check_name(name)
        if count > 1:
            raise InputError(f"two entries are named {name!r}")
    if folders:
        from posearena.recipes.reading import check_names

        check_names(folders)


def _read(
    recipe: Path | str, overrides: Mapping[str, Any], seeds: Sequence[int]
) -> tuple[dict[str, dict[str, "Run"]], dict[str, list[tuple[str, Path]]]]:
    """A recipe's runs, and the files under its keys `checkpoints` and `results`."""
    with uncollected():
        from posearena.recipes.reading import FOR_COMPARING, beside, read_recipe, runs_of

    content, files = read_recipe(recipe), {}
    for key in "checkpoints", "results":
        with naming(recipe):
            listed = settings_of(dict[Any, str], content.pop(key, None) or {}, key)
        files[key] = [(str(name), beside(recipe, path)) for name, path in listed.items()]
    runs: dict[str, dict[str, Run]] = {}
    seeded = [{"seed": seed} for seed in dict.fromkeys(seeds)] or [{}]
    for seeding in seeded if content.keys() - set(FOR_COMPARING) else []:
        for name, run in runs_of(recipe, content, {**overrides, **seeding}).items():
            folder = seed_folder(name, run.seed) if name in runs else name
            runs.setdefault(name, {})[folder] = run
    return runs, files
