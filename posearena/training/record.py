"""`run.json`: what a run was asked for and what it did, and how a new request differs from that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from posearena.errors import naming
from posearena.migration import upgraded
from posearena.outputs import Kind, marked
from posearena.recipes.reading import dotted, parse_run
from posearena.recipes.run import Run, run_of
from posearena.training.callbacks import Point
from posearena.training.fingerprints import Fingerprint

FORMAT_VERSION = 4
RECORD = Kind("a run's record", (".json",), marked(b'"data_hashes":'))
# These decide where and how a run goes on, not what it learns.
FREE_TO_CHANGE = {
    "data.workers",
    "data.cache_gigabytes",
    "trainer.compile",
    "trainer.cuda_graphs",
    "save_seconds",
    *(f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "precision", "strategy")),
    "trainer.sync_batchnorm",  # By default it follows the devices.
}


@dataclass
class Record:
    """What was asked for, and what the finished stages did.

    Attributes:
        data_hashes, fingerprints: Of each dataset's training split. A run of format 1 or 2 gets
            the second when it is next admitted.
        source_hashes: Of the checkpoints that it starts from or takes proposals from, by setting.
        devices, cores: How many it last trained on, and how many CPU cores the first rank could
            use. None in older records, and `cores` also where the system has no CPU affinity.
    """

    recipe: dict[str, Any]
    data_hashes: dict[str, str] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION
    versions: dict[str, str] = field(default_factory=dict)
    hardware: str = ""
    devices: int | None = None
    cores: int | None = None
    precision: str = ""
    wandb_id: str | None = None
    steps: int = 0
    samples: int = 0
    train_seconds: float = 0.0
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    source_hashes: dict[str, str] = field(default_factory=dict)
    history: list[Point] = field(default_factory=list)

    @property
    def class_path(self) -> str | None:
        return self.recipe.get("model", {}).get("class_path")

    @property
    def cpu_share(self) -> float | None:
        """How much of the processor time that training asked for it got, if that is recorded."""
        spans = zip(self.history, [0, *(point.seconds for point in self.history)], strict=False)
        known = [(p.cpu_share, p.seconds - t) for p, t in spans if p.cpu_share and p.seconds > t]
        return fmean(*zip(*known, strict=True)) if known else None

    def full_recipe(self) -> dict[str, Any]:
        """`recipe`, with the settings that were added since it was stored as they were then."""
        with naming("run.json"):
            return run_of(upgraded(self.recipe, self.format_version)).plain()

    def as_begun(self, run: Run) -> tuple[Run, dict[str, Any]]:
        """The run and the recorded recipe, both with the old value of any setting that is newer.

        A run that asks for something other than such a setting's default keeps what it asks for.
        """
        if self.class_path != run.model.class_path:
            return run, self.recipe
        now, recipe = dotted(run.plain()), self.full_recipe()
        then, stored = dotted(recipe), dotted(self.recipe)
        defaults = dotted(run_of(self.recipe).plain())
        unasked = (key for key in defaults.keys() - stored if now.get(key) == defaults[key])
        # A limit that was the default and is lifted now may also be what the recipe spells out.
        lifted = (key for key in stored.keys() & then if now.get(key) == stored[key])
        kept = {key: then[key] for key in (*unasked, *lifted) if then[key] != now.get(key)}
        return parse_run(run.plain(), kept) if kept else run, recipe

    def changed_inputs(self, new: "Record") -> Iterator[str]:
        """A phrase for each thing that `new` would learn from, where this run had another."""
        for name, labels in new.data_hashes.items():
            if self.data_hashes.get(name, labels) != labels:
                yield f"the training labels of {name} have changed"
            elif name in self.fingerprints:
                before, now = self.fingerprints[name].parts, new.fingerprints[name].parts
                if parts := [part for part in now if before.get(part, now[part]) != now[part]]:
                    yield f"the training {' and '.join(parts)} of {name} have changed"
        for key, weights in new.source_hashes.items():
            if self.source_hashes.get(key, weights) != weights:
                yield f"the checkpoint of {key} has other weights"


def changed_settings(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """A phrase for each setting of two recipes that differs, and decides what is learnt."""
    before, now = _settings(before), _settings(now)
    return [
        f"{key} was {before.get(key)} and is now {now.get(key)}"
        for key in sorted((before | now).keys() - FREE_TO_CHANGE)
        if before.get(key) != now.get(key) and not key.startswith("testing.")
    ]


def further_budget(before: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """The budget, as an override, of a run that goes on from a finished one to give what is asked.

    There is none if less is asked for, or if other settings have changed too.
    """
    if changed_settings(before, {**now, "budget": before["budget"]}):
        return {}
    ((unit, asked),) = ((unit, limit) for unit, limit in now["budget"].items() if limit)
    # With the same budget, it is the data that is new.
    more = round(asked - (before["budget"].get(unit) or 0), 6) or asked
    return {f"budget.{unit}": int(more) if more == int(more) else more} if more > 0 else {}


def _settings(recipe: Mapping[str, Any]) -> dict[str, Any]:
    order = [stage["name"] for stage in recipe.get("stages", [])]
    return dotted(recipe) | {"the order of the stages": order}
