"""A run's output folder."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.opening import Opener
from posearena.errors import FinishedError, InputError, naming
from posearena.files import write_json
from posearena.formats.jsonfiles import read_json
from posearena.formats.label_sets.joining import without_places
from posearena.outputs import claim
from posearena.recipes.run import Run
from posearena.structures import Annotations, Skeleton
from posearena.training.calibration import choose_threshold
from posearena.training.fingerprints import Fingerprint, labels_hash, weights_hash
from posearena.training.lock import locked
from posearena.training.record import (
    FORMAT_VERSION,
    RECORD,
    Record,
    changed_settings,
    further_budget,
)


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

    def locked(self) -> AbstractContextManager[None]:
        """Keep a second job out. A killed job's lock keeps none out."""
        return locked(self.path)

    def read(self) -> Record:
        record = read_json(self._record, Record)
        if record.format_version > FORMAT_VERSION:
            raise InputError(f"{self._record} was written by a later posearena; upgrade to open it")
        return record

    def write(self, record: Record) -> None:
        write_json(self._record, record, indent=1)

    def beside(self, source: str) -> Path | None:
        """`compare` trains a recipe's models side by side, so a name is a path from there."""
        return next(filter(Path.exists, [self.path.resolve().parent / source, Path(source)]), None)

    def admit(self, run: Run, labels: Mapping[str, Annotations]) -> tuple[Run, Record]:
        """The run as it goes on here, on these training splits, and its record so far.

        It is refused if the folder holds different work.
        """
        claim([(self._record, RECORD)])
        run = replace(run, data=run.data.settled(labels.values()))
        if not self.begun:
            return run, self._planned(run, labels, {})
        advice = "Choose another --out, or delete that folder."
        if not self._record.exists():
            raise InputError(f"{self.path} holds a checkpoint with no run.json. {advice}")
        record = self.read()
        with naming(self._record):
            run, recipe = record.as_begun(run)
        new = self._planned(run, labels, record.fingerprints)
        changes = [*changed_settings(recipe, new.recipe), *record.changed_inputs(new)]
        if not (changes or record.fingerprints):
            changes = self._changed_limbs(run, labels)
        if changes:
            reason = f"{self.path} holds another run: {'; '.join(changes)}"
            if self.model.exists() and (more := further_budget(recipe, new.recipe)):
                raise FinishedError(reason, {"init": str(self.path), **more})
            raise InputError(f"{reason}. {advice}")
        return run, replace(
            record,
            fingerprints=new.fingerprints,
            source_hashes=record.source_hashes | new.source_hashes,
        )

    def _changed_limbs(self, run: Run, labels: Mapping[str, Annotations]) -> list[str]:
        """A run of format 1 or 2 has no fingerprints, but its checkpoint has the limbs."""
        last = run.curriculum[-1]
        path = next(filter(Path.exists, [self.model, self.state(last.name)]), None)
        if path is None or any(stage.relabel for stage in run.curriculum):
            return []
        now = Skeleton.union([labels[name].skeleton for name in last.datasets])
        same = np.array_equal(now.limb_ends, Checkpoint.load(path).skeleton.limb_ends)
        return [] if same else ["the training limbs have changed"]

    def _planned(
        self, run: Run, labels: Mapping[str, Annotations], known: Mapping[str, Fingerprint]
    ) -> Record:
        sources = {
            "init": Path(run.init) if run.init else None,
            "proposals.source": self.beside(run.proposals.source) if run.proposals else None,
        }
        return Record(
            run.plain(),
            {name: labels_hash(without_places(each)) for name, each in labels.items()},
            fingerprints={k: Fingerprint.of(each, known.get(k)) for k, each in labels.items()},
            source_hashes={k: weights_hash(p) for k, p in sources.items() if p and _holds(p)},
        )

    def finish(
        self, run: Run, record: Record, labels: Mapping[str, Annotations], device: torch.device
    ) -> None:
        """Store the record, and give the trained model the run's `testing` and its threshold."""
        self.write(record)
        saved = Checkpoint.load(self.model)
        trained_on = labels[run.curriculum[-1].validated_on]
        wanted: dict[str, Any] = {"testing": run.final_testing, "category": trained_on.noun}
        if saved.min_score is not None and all(vars(saved)[k] == v for k, v in wanted.items()):
            return
        skeleton = run.data.trained_skeleton(saved.skeleton)
        saved = replace(saved, skeleton=skeleton, **wanted)
        precision = run.trainer.get("precision", "auto")
        estimator = Opener(precision, device).checkpoint(saved).estimator
        threshold = choose_threshold(estimator, trained_on)
        replace(saved, min_score=threshold).save(self.model)


def _holds(path: Path) -> bool:
    return path.is_file() or (path / "model.ckpt").is_file()
