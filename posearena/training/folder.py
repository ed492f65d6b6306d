"""A run's output folder, and its record in `run.json`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.jsonfiles import read_json
from posearena.training.callbacks import Point
from posearena.training.recipes import flatten
from posearena.training.settings import Run

FORMAT_VERSION = 1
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

    def check(self, run: Run, data_hashes: dict[str, str]) -> None:
        """Refuse to mix this run with different work that the folder already holds."""
        if not self.begun:
            return
        advice = "Choose another --out, or delete that folder."
        if not self._record.exists():
            raise InputError(f"{self.path} holds a checkpoint with no run.json. {advice}")
        record = self.read()
        before, now = _settings(record.recipe), _settings(run.plain())
        changes = [
            f"{key} was {before.get(key)} and is now {now.get(key)}"
            for key in sorted((before | now).keys() - FREE_TO_CHANGE)
            if before.get(key) != now.get(key)
        ]
        changes += [
            f"the training labels of {name} have changed"
            for name, digest in data_hashes.items()
            if record.data_hashes.get(name, digest) != digest
        ]
        if changes:
            raise InputError(f"{self.path} holds another run: {'; '.join(changes)}. {advice}")


def _settings(recipe: dict[str, Any]) -> dict[str, Any]:
    order = [stage["name"] for stage in recipe.get("stages", [])]
    return dict(flatten(recipe)) | {"the order of the stages": order}
