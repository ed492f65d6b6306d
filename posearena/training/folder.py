"""A run's output folder, and its record in `run.json`."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.jsonfiles import read_json
from posearena.structures import Annotations
from posearena.training.callbacks import Point
from posearena.training.recipes import Run, flatten

FORMAT_VERSION = 1
# These decide where a run goes on, not what it learns.
FREE_TO_CHANGE = {
    "data.workers",
    *(f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "strategy")),
}


@dataclass
class Record:
    """What was asked for and, once training has ended, what was done."""

    recipe: dict[str, Any]
    data_hash: str
    format_version: int = FORMAT_VERSION
    versions: dict[str, str] = field(default_factory=dict)
    hardware: str = ""
    precision: str = ""
    steps: int = 0
    samples: int = 0
    train_seconds: float = 0.0
    history: list[Point] = field(default_factory=list)


def labels_hash(labels: Annotations) -> str:
    """Changes with the skeleton, the list of images or any joint, but not with the folder."""
    digest = hashlib.sha256(repr((labels.skeleton.joints, labels.images.files.tolist())).encode())
    for column in labels.people.image, labels.people.joints, labels.people.visibility:
        digest.update(column.tobytes())
    return digest.hexdigest()[:16]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model, self.state = path / "model.ckpt", path / "resume.ckpt"
        self._record = path / "run.json"

    def read(self) -> Record:
        return read_json(self._record, Record)

    def write(self, record: Record) -> None:
        write_json(self._record, record, indent=1)

    def check(self, run: Run, data_hash: str) -> None:
        """Refuse to mix this run with different work that the folder already holds."""
        if not (self.model.exists() or self.state.exists()):
            return
        advice = "Choose another --out, or delete that folder."
        if not self._record.exists():
            raise InputError(f"{self.path} holds a checkpoint with no run.json. {advice}")
        record = self.read()
        before, now = dict(flatten(record.recipe)), dict(flatten(run.plain()))
        changes = [
            f"{key} was {before.get(key)} and is now {now.get(key)}"
            for key in sorted((before | now).keys() - FREE_TO_CHANGE)
            if before.get(key) != now.get(key)
        ]
        if record.data_hash != data_hash:
            changes.append("the training labels have changed")
        if changes:
            raise InputError(f"{self.path} holds another run: {'; '.join(changes)}. {advice}")
