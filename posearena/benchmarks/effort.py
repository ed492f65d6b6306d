"""The arithmetic that a run's training took."""

from dataclasses import replace

import torch

from posearena.benchmarks.footprint import count_flops
from posearena.checkpoints.model import build_module
from posearena.datamodules import PoseDataModule, Source
from posearena.lightning_modules import PoseModule
from posearena.recipes.run import run_of
from posearena.structures import Annotations, Skeleton
from posearena.targets import Batch
from posearena.training.record import Record
from posearena.training.transfer import freeze

CROPS = 2  # The fewest that batch norm takes.


def training_flops(record: Record, skeleton: Skeleton, truth: Annotations) -> float | None:
    """Of all forward and backward passes, without the optimiser's own arithmetic.

    No shape in a step depends on a value, so a new network on any crops takes as much as it did.
    """
    labels = truth.converted(skeleton)
    if not (record.steps and labels.people.posed.any()):
        return None
    run, total, begun = run_of(record.full_recipe()), 0.0, 0
    trunk = run.trunk_to_train(weights_follow=True)
    settings = replace(run.data, batch_size=CROPS, workers=0, cache_gigabytes=0)
    data = PoseDataModule([Source(labels)], truth, settings)
    ends = {point.stage: point.step for point in record.history}
    for stage in (stage for stage in run.curriculum if stage.name in ends):
        module = build_module(run.model, skeleton, trunk, stage.optimizer)
        freeze(module, stage.frozen)
        data.cut_with(module.crops)
        try:
            total += (ends[stage.name] - begun) * _step(module, next(iter(data.train_dataloader())))
        except RuntimeError:  # A plugin's losses may need a GPU, or its Trainer.
            return None
        begun = ends[stage.name]
    return total / CROPS * record.samples / record.steps


@torch.enable_grad()
def _step(module: PoseModule, batch: Batch) -> int:
    return count_flops(lambda: torch.stack([*module.losses(batch).values()]).sum().backward())
