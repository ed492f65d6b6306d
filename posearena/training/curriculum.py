"""Taking a run through its stages. Each leaves a checkpoint, so any restart knows where it is."""

import time
from collections.abc import Container
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from timm.layers import convert_sync_batchnorm

from posearena import __version__
from posearena.checkpoints.loading import load_estimator
from posearena.checkpoints.model import build_module
from posearena.datamodules import PoseDataModule, Source
from posearena.distributed.ranks import Ranks
from posearena.distributed.sharing import share
from posearena.inference import Testing
from posearena.inference.annotated import predict_whole_pictures, true_boxes_for
from posearena.inference.hardware import choose_precision, describe
from posearena.lightning_modules import PoseModule
from posearena.outputs import claim
from posearena.processes import own_cores
from posearena.progress import with_progress
from posearena.recipes.run import Run, Unlabelled
from posearena.structures import Annotations, Skeleton
from posearena.structures.sides import mirror_notes
from posearena.training.callbacks import Point, Saving
from posearena.training.data import Data, Splits, find_data, read_splits
from posearena.training.detectors import with_proposals
from posearena.training.dry_run import dry_run
from posearena.training.folder import RunFolder
from posearena.training.loggers import FileLogger, GuardedLogger, StageLogger, wandb_run
from posearena.training.relabel import (
    RELABELLED,
    read_relabelled,
    relabel,
    write_relabelled,
)
from posearena.training.self_training import (
    affordable,
    harder,
    look_at,
    self_labelled,
    unlabelled_source,
)
from posearena.training.stage import train_stage
from posearena.training.transfer import freeze, start_from
from posearena.wording import counted


class Curriculum:
    """Every rank goes through the same calls. Only the leader writes."""

    def __init__(self, name: str, run: Run, data: Data, folder: RunFolder, ranks: Ranks) -> None:
        self.name, self.folder, self.ranks = name, folder, ranks
        with ranks.leader_first():
            datasets = find_data(run, data, folder.path)
        self.labels, self.truths = read_splits(run, datasets)
        self.run, self.record = folder.admit(run, self.labels)
        self.stages = self.run.curriculum
        self.precision = choose_precision(run.trainer.get("precision", "auto"), ranks.device)
        # torch can synchronise batch norm on GPUs alone.
        self.sync_batchnorm = ranks.device.type == "cuda" and run.syncs_batchnorm(ranks.count)

    @property
    def truth(self) -> Annotations:
        """What the finished run is judged on."""
        return self.truths[self.stages[-1].validated_on]

    def train(self, wandb: bool) -> None:
        unfinished = [stage for stage in self.stages if not self._model(stage.name).exists()]
        if self.stages[-1] not in unfinished:
            return self._finish()
        dry_run(self.run, Splits(self.labels, self.truths))
        self._describe_terms()
        with self._wandb_run(wandb) as remote, self.ranks.ending_all():
            self._begin_record(remote.version if remote else self.record.wandb_id)
            context = self.run, self.folder, self.ranks, self.precision
            self.labels = {k: with_proposals(old, k, *context) for k, old in self.labels.items()}
            loggers: list[StageLogger] = [FileLogger(self.folder.path, name="logs")]
            loggers += [remote] if remote else []
            for number, stage in enumerate(self.stages):
                if stage.relabel:
                    self._relabel(number, {each.name for each in unfinished})
                if stage in unfinished:
                    self._train(number, loggers)
            self._finish()
            if remote:
                remote.log_file(self.folder.model, "model")

    def _wandb_run(self, wanted: bool) -> AbstractContextManager[GuardedLogger | None]:
        if not (wanted and self.ranks.leads):
            return nullcontext()
        record, folder = self.record, self.folder
        facts = {key: getattr(record, key) for key in ("versions", "hardware", "data_hashes")}
        return wandb_run(
            self.name, folder.path, record.wandb_id, not folder.begun, config=record.recipe | facts
        )

    def _finish(self) -> None:
        self.ranks.barrier()  # Another rank may still be reading the record.
        if self.ranks.leads:
            self.folder.finish(self.run, self.record, self.labels, self.ranks.device)
        self.ranks.barrier()

    def _model(self, stage: str) -> Path:
        return (
            self.folder.model if stage == self.stages[-1].name else self.folder.stage_model(stage)
        )

    def _describe_terms(self) -> None:
        record, ranks = self.record, self.ranks
        record.hardware = describe(ranks.device) + f", {ranks.count} devices" * (ranks.count > 1)
        record.hardware += ", synchronised batch norm" * self.sync_batchnorm
        record.devices, record.cores = ranks.count, len(own_cores() or []) or None
        record.precision = self.precision
        record.versions = {"posearena": __version__} | {
            n: version(n) for n in ("torch", "lightning")
        }

    def _begin_record(self, wandb_id: str | None) -> None:
        record, ranks = self.record, self.ranks
        record.wandb_id = wandb_id
        ranks.barrier()
        if ranks.leads:
            self.folder.write(record)
        notes = [note for labels in self.labels.values() for note in labels.notes]
        if not self.run.data.augmentation.mirror:
            notes += [note for labels in self.labels.values() for note in mirror_notes(labels)]
        for note in dict.fromkeys(notes):
            ranks.say(note)

    def _relabel(self, number: int, fresh: Container[str]) -> None:
        """`fresh` names the stages that are trained now, so that no file is their work yet."""
        stage, teacher, ranks = self.stages[number], self.run.teacher(number), self.ranks
        settings = stage.relabel
        assert settings
        labels = self.labels[settings.dataset]
        path = self.folder.relabelled(stage.name, settings.dataset)
        missing = teacher in fresh or not path.exists()
        ranks.barrier()
        if missing:
            claim([(path, RELABELLED)])
            model = load_estimator(self._model(teacher), None, self.precision, ranks.device)
            # Only images that have a person to match are worth a look.
            rows = sorted(set(labels.people.image[labels.people.posed].tolist()))
            boxes = true_boxes_for(model, labels)
            work = partial(predict_whole_pictures, model, labels, boxes=boxes)
            found = share(ranks, rows, work, model.batching.turn)
            found = with_progress(found, f"Relabelling {settings.dataset}", len(rows))
            table = relabel(labels, zip(rows, found, strict=True), model.skeleton, settings)
            if ranks.leads:
                write_relabelled(path, table, teacher)
            filled = table.converted(table.skeleton.only(table.model_labelled)).people.posed.sum()
            posed = labels.people.posed.sum()
            ranks.say(f"Model-labelled {filled:,} of {posed:,} {labels.nouns}: {path}")
        ranks.barrier()
        self.labels[settings.dataset] = read_relabelled(path, labels, settings.joints)

    def _self_labelled(self, settings: Unlabelled, labelled_weight: float) -> list[Source]:
        """None if the model of the stage before is confident of nobody."""
        ranks, source, taught = self.ranks, unlabelled_source(settings.source), self.stages[-2]
        mirror = self.run.final_testing.mirror
        teacher = load_estimator(
            self._model(taught.name), None, self.precision, ranks.device, mirror=mirror
        )
        steps = max(point.step for point in self.record.history if point.stage == taught.name)
        most = min(settings.pictures, affordable(self.run.data, steps))
        like, known = (
            self.labels[taught.validated_on],
            [*self.labels.values(), *self.truths.values()],
        )
        seen = look_at(source, most, teacher, ranks)
        table = self_labelled(source, seen, teacher, like, known)
        for line in source.lost:
            ranks.say(f"Left out: {line}")
        bodies = counted(table.people.posed.sum(), like.noun)
        ranks.say(f"Model-labelled {bodies} in {len(table):,} of {counted(len(seen), 'picture')}")
        return [Source(table, settings.weight * labelled_weight)] if len(table) else []

    def _train(self, number: int, loggers: list[StageLogger]) -> None:
        run, stage, record = self.run, self.stages[number], self.record
        sources = [Source(self.labels[key], weight) for key, weight in stage.datasets.items()]
        truth, seed = self.truths[stage.validated_on], run.seed + (number << 32)
        views, budget, waited = run.data, stage.budget, 0.0
        if run.unlabelled and stage == self.stages[-1]:
            began = time.perf_counter()
            sources += self._self_labelled(run.unlabelled, sum(stage.datasets.values()))
            views, waited = harder(views), self.ranks.agreed(time.perf_counter() - began)
            budget = budget.less(waited)
        data = PoseDataModule(sources, truth, views, seed, stage.easy_first)
        state = self.folder.state(stage.name)
        module = self._module(number, data.skeleton, resuming=state.exists())

        done = {earlier.name for earlier in self.stages[:number]}
        earlier = [point for point in record.history if point.stage in done]
        start = replace(earlier[-1] if earlier else Point(0, 0, 0), stage=stage.name)
        start = replace(start, seconds=start.seconds + waited)
        title = f"{self.name} ({stage.name})" if self.stages[1:] or run.stages else self.name
        verb = "Resuming" if state.exists() else "Training"
        self.ranks.say(f"{verb} {title} for {budget} on {record.hardware}, {self.precision}")
        settings = run.trainer | self.ranks.settings | {"precision": self.precision}
        settings.pop("sync_batchnorm", None)  # `_module` has seen to it.
        # An earlier stage's model may label data, and `testing` must not change what is learnt.
        testing = run.final_testing if stage == self.stages[-1] else Testing(mirror=False)
        model = replace(run.checkpoint(data.skeleton, data.category), testing=testing)
        judged_here = stage.validated_on == self.stages[-1].validated_on
        for logger in loggers:
            logger.begin_stage(stage.name, None if judged_here else stage.validated_on)
        saving = Saving(state, run.save_seconds, model)
        record.history = earlier + train_stage(
            title, module, data, budget, settings, loggers, start, saving
        )
        record.steps, record.train_seconds = record.history[-1].step, record.history[-1].seconds
        accumulated = run.trainer.get("accumulate_grad_batches", 1)
        record.samples = record.steps * accumulated * run.data.batch_size
        if self.ranks.leads:
            self.folder.write(record)
            replace(model, state_dict=module.state_dict()).save(self._model(stage.name))
            state.unlink(missing_ok=True)
        self.ranks.barrier()

    def _module(self, number: int, skeleton: Skeleton, resuming: bool) -> PoseModule:
        run, stage = self.run, self.stages[number]
        source = self._model(self.stages[number - 1].name) if number else run.init
        torch.manual_seed(run.seed)
        trunk = run.trunk_to_train(weights_follow=bool(source or resuming))
        module = build_module(run.model, skeleton, trunk, stage.optimizer)
        if source and not resuming:
            carried = start_from(source, module, run.trunk)
            if not number:
                self.ranks.say(carried)
        if self.sync_batchnorm:
            # Lightning's own conversion drops the activations that timm keeps inside its norms.
            module.network = convert_sync_batchnorm(module.network).train()
        freeze(module, stage.frozen)
        return module
