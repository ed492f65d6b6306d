"""A run's output folder, and its record in `run.json`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.jsonfiles import read_json
from posearena.training.callbacks import Point
from posearena.training.checkpoints import Checkpoint, with_defaults
from posearena.training.keys import flatten
from posearena.training.migration import upgraded
from posearena.training.recipes import blaming, parse_run
from posearena.training.settings import Run

FORMAT_VERSION = 2
# These decide where and how a run goes on, not what it learns.
FREE_TO_CHANGE = {
    "data.workers",
    "save_seconds",
    *(f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "precision", "strategy")),
}


@dataclass
class Record:
    """What was asked for, and what the finished stages did."""

    recipe: dict[str, Any]
    data_hashes: dict[str, str] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION
    versions: dict[str, str] = field(default_factory=dict)
    hardware: str = ""
    precision: str = ""
    wandb_id: str | None = None
    steps: int = 0
    samples: int = 0
    train_seconds: float = 0.0
    history: list[Point] = field(default_factory=list)

    @property
    def class_path(self) -> str | None:
        return self.recipe.get("model", {}).get("class_path")

    def full_recipe(self) -> dict[str, Any]:
        """`recipe`, with the settings that were added since it was stored as they were then."""
        with blaming("run.json"):
            return with_defaults(upgraded(self.recipe))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.model, self._record = path, path / "model.ckpt", path / "run.json"

    def stage_model(self, stage: str) -> Path:
        """The weights at the end of a stage that is not the last."""
        return self.path / f"stage-{stage}.ckpt"

    def state(self, stage: str) -> Path:
        """The trainer's whole state within an unfinished stage."""
        return self.path / f"resume-{stage}.ckpt"

    def relabelled(self, stage: str, dataset: str) -> Path:
        return self.path / "model-labelled" / f"{stage}-{dataset}-train.json"

    @property
    def begun(self) -> bool:
        return any(any(self.path.glob(f"{n}.ckpt")) for n in ("model", "stage-*", "resume-*"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second job out. The system lifts the lock however this one ends."""
        lock = FileLock(self.path / ".lock", timeout=3)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"another job is still training in {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def read(self) -> Record:
        record = read_json(self._record, Record)
        if record.format_version > FORMAT_VERSION:
            raise InputError(f"{self._record} was written by a later posearena; upgrade to open it")
        return record

    def write(self, record: Record) -> None:
        write_json(self._record, record, indent=1)

    def admit(self, run: Run, data_hashes: dict[str, str]) -> Run:
        """The run as it goes on here. It is refused if the folder holds different work."""
        if not self.begun:
            return run
        advice = "Choose another --out, or delete that folder."
        if not self._record.exists():
            raise InputError(f"{self.path} holds a checkpoint with no run.json. {advice}")
        record = self.read()
        recipe = record.recipe
        if record.class_path == run.model.class_path:
            with blaming(self._record):
                run, recipe = _as_begun(run, record)
        before, now = _settings(recipe), _settings(run.plain())
        changes = [
            f"{key} was {before.get(key)} and is now {now.get(key)}"
            for key in sorted((before | now).keys() - FREE_TO_CHANGE)
            if before.get(key) != now.get(key) and not key.startswith("testing.")
        ]
        changes += [
            f"the training labels of {name} have changed"
            for name, digest in data_hashes.items()
            if record.data_hashes.get(name, digest) != digest
        ]
        if changes:
            raise InputError(f"{self.path} holds another run: {'; '.join(changes)}. {advice}")
        return run

    def retest(self, run: Run) -> None:
        """Give the finished model the run's `testing`, which needs no new training."""
        if (saved := Checkpoint.load(self.model)).testing != run.final_testing:
            saved = replace(saved, testing=run.final_testing)
            saved.estimator(saved.module())  # It must not be left with settings that it refuses.
            saved.save(self.model)


def _as_begun(run: Run, record: Record) -> tuple[Run, dict[str, Any]]:
    """The run and the recorded recipe, both with the old value of any setting that is newer.

    A run that asks for something other than such a setting's default keeps what it asks for.
    """
    now = dict(flatten(run.plain()))
    if not (newer := now.keys() - dict(flatten(record.recipe)).keys()):
        return run, record.recipe
    recipe = record.full_recipe()
    then, defaults = dict(flatten(recipe)), dict(flatten(with_defaults(record.recipe)))
    unasked = (key for key in newer & defaults.keys() if now[key] == defaults[key])
    kept = {key: then[key] for key in unasked if then[key] != now[key]}
    return parse_run(run.plain(), kept), recipe


def _settings(recipe: dict[str, Any]) -> dict[str, Any]:
    order = [stage["name"] for stage in recipe.get("stages", [])]
    return dict(flatten(recipe)) | {"the order of the stages": order}
