"""What a board tells of a model besides its scores, and `facts.json`, where a folder keeps that."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from posearena.files import write_json
from posearena.formats.jsonfiles import read_json
from posearena.formats.validation import Validation, content_hash
from posearena.leaderboard.identity import digest
from posearena.outputs import Kind, Output, marked
from posearena.settings import flatten
from posearena.wording import counted

TRUE_BOXES, STARVED = "true boxes", "starved"
_NAME = "facts.json"
_KIND = Kind("a model's facts", (".json",), marked(b'"latency_ms":'))


@dataclass(frozen=True)
class Facts:
    """What is not known is None.

    Attributes:
        latency_ms: The median for one picture, from pixels to poses, on `hardware`.
        busy: Other work took a share of the processor while that was timed.
        weights: A hash of its checkpoints. Entries that share them share their luck in training.
        unranked: Why it stands apart, as in a report: `TRUE_BOXES` or `STARVED`.
    """

    trunk: str | None = None
    input_size: int | None = None
    budget: str | None = None
    steps: int | None = None
    parameters: int | None = None
    latency_ms: float | None = None
    hardware: str | None = None
    busy: bool = False
    weights: str | None = None
    unranked: str | None = None

    @classmethod
    def of_settings(cls, settings: Mapping[str, Any], steps: int | None) -> Self:
        """From a run's recipe, under dotted keys."""
        limits = {unit: settings.get(f"budget.{unit}s") for unit in ("minute", "step", "epoch")}
        budget = next((counted(limit, unit) for unit, limit in limits.items() if limit), None)
        return cls(settings.get("trunk.name"), settings.get("data.input_size"), budget, steps)

    @classmethod
    def of(cls, results: Path) -> "Facts":
        """Those of a folder from `fit` or `compare`, or of the result file in one."""
        folder = results if Validation.of(results) else results.parent
        record = Validation.of(folder)
        if record is None or results not in (folder, folder / record.results):
            return cls._of_run(results)
        facts = cls.saved_in(folder) or cls._of_run(folder)
        return replace(facts, unranked=TRUE_BOXES) if record.true_boxes else facts

    @classmethod
    def _of_run(cls, folder: Path) -> Self:
        """All that the folders of earlier releases tell."""
        run = read_json(path, _Run) if (path := folder / "run.json").is_file() else _Run()
        return cls.of_settings(dict(flatten(run.recipe)), run.steps)

    @staticmethod
    def saved_in(folder: Path) -> "Facts | None":
        """None if the folder's results have been replaced since."""
        record, path = Validation.of(folder), folder / _NAME
        if not (record and path.is_file() and _KIND.recognises(path)):
            return None
        saved = read_json(path, _Saved)
        return saved.facts if saved.results_hash == record.results_hash else None

    def save_in(self, folder: Path) -> None:
        """Beside the results that they are of."""
        if record := Validation.of(folder):
            write_json(folder / _NAME, _Saved(record.results_hash, self), indent=1)

    @staticmethod
    def file(folder: Path) -> Output:
        return folder / _NAME, _KIND

    def completed_by(self, newer: "Facts") -> "Facts":
        """A latency is replaced, with its hardware, only if the machine was busy."""
        known = {key: value for key, value in vars(self).items() if value is not None}
        if newer.latency_ms and (self.latency_ms is None or self.busy > newer.busy):
            known |= {key: getattr(newer, key) for key in ("latency_ms", "hardware", "busy")}
        return replace(newer, **known)


def weights_hash(models: Iterable[Path]) -> str:
    """Of checkpoints or their folders. A pretrained model's name stands for itself."""
    files = (path / "model.ckpt" if path.is_dir() else path for path in models)
    return digest([content_hash(path) if path.is_file() else str(path) for path in files])


@dataclass(frozen=True)
class _Saved:
    results_hash: str
    facts: Facts
    format_version: int = 1


@dataclass(frozen=True)
class _Run:
    """The part of `run.json` that is read without torch."""

    recipe: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
