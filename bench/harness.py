"""What all rows share: their setting, taking turns, the verdict on quality, and the records."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from posearena.errors import InputError
from posearena.files import write_json

ROOT = Path(__file__).resolve().parent.parent


class Split(NamedTuple):
    """A COCO annotation file, and the folder of its photographs."""

    labels: Path
    images: Path


@dataclass(frozen=True)
class Setting:
    """What a row is given.

    Attributes:
        coco: The folder of `annotations`, `train`, `val` and `results`.
        runs: Holds trained models, which later runs reuse.
        scratch: An empty folder, which is removed after the row.
        unseen: Use inputs that posearena was not tuned on.
        limit: The most images in a row, for a quick look.
        minutes: How long the peers of `train_to_ap` and `train_bees` train.
    """

    coco: Path
    runs: Path
    scratch: Path
    unseen: bool = False
    limit: int | None = None
    minutes: float = 10.0

    def split(self, name: str) -> Split:
        return Split(self.coco / f"annotations/person_keypoints_{name}.json", self.coco / name)

    @property
    def photographs(self) -> Split:
        return self.split("train" if self.unseen else "val")

    def at_most(self, count: int) -> int:
        return min(count, self.limit or count)


@dataclass(frozen=True)
class Measurement:
    """Both sides' seconds for one `unit` of work, and how good their outputs were.

    Attributes:
        quality: Ours and the peer's, by a `measure` in which more is better.
        faults: Why the seconds do not compare.
    """

    ours: float
    peer: float
    unit: str
    measure: str
    quality: tuple[float, float]
    faults: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def timing(self) -> dict[str, float]:
        return {"ours": self.ours, "peer": self.peer, "ratio": self.peer / self.ours}


def shortfalls(measure: str, quality: tuple[float, float], ours: float, peer: float) -> list[str]:
    """The faults in `quality`, if our side may trail by `ours` and the other by `peer`."""
    sides = ("posearena", *quality, ours), ("the peer", *quality[::-1], peer)
    return [
        f"{name} has {own:.2f} {measure} against {other:.2f}, and may trail by {slack:g} at most"
        for name, own, other, slack in sides
        if not own >= other - slack
    ]


def in_turn(
    jobs: Iterable[Any], ours: Callable[[Any], Any], peer: Callable[[Any], Any]
) -> tuple[list[Any], list[Any]]:
    """Both sides' answers to each job. Who goes first alternates, so that drift cancels."""
    answers: tuple[list[Any], list[Any]] = [], []
    for number, job in enumerate(jobs):
        for side in (1, 0) if number % 2 else (0, 1):
            answers[side].append((ours, peer)[side](job))
    return answers


def isolated(function: str, setting: Setting, one_core: bool) -> dict[str, Measurement]:
    """Call `module:function` in a new process, since libraries size their thread pools once."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_confined, function, setting, one_core).result()


def _confined(function: str, setting: Setting, one_core: bool) -> dict[str, Measurement]:
    cores = sorted(os.sched_getaffinity(0))[: 1 if one_core else None]
    os.sched_setaffinity(0, cores)
    os.environ.update(OMP_NUM_THREADS=str(len(cores)), CUDA_VISIBLE_DEVICES="")
    module, name = function.split(":")
    return getattr(import_module(module), name)(setting)


def update(path: Path, entries: Mapping[str, Any]) -> None:
    """Replace these entries of a JSON object, and remove those that are None."""
    merged = (json.loads(path.read_text()) if path.exists() else {}) | dict(entries)
    write_json(path, {name: entry for name, entry in merged.items() if entry is not None}, 2)


def samples_folder() -> Path:
    """The folder of real data, which holds `coco` and `video`."""
    folder = Path(os.environ.get("POSEARENA_SAMPLES") or ROOT.parent / "shared/data").resolve()
    wanted = ["train", "val", "results/val_person_boxes.json"]
    wanted += [f"annotations/person_keypoints_{split}.json" for split in ("train", "val")]
    if missing := [name for name in wanted if not (folder / "coco" / name).exists()]:
        raise InputError(
            f"{folder} lacks coco/{', coco/'.join(missing)}. "
            "Set POSEARENA_SAMPLES to a folder that has them"
        )
    return folder
