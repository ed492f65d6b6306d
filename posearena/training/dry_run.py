"""All of a run but the training, so that its mistakes surface now and not after hours."""

from dataclasses import replace

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.model import build_module
from posearena.errors import InputError
from posearena.inference.runtime import precision_name
from posearena.recipes.run import Run
from posearena.recipes.trainer import trainer_arguments
from posearena.structures import Skeleton
from posearena.training.data import Splits
from posearena.training.relabel import joints_to_fill
from posearena.training.self_training import unlabelled_source
from posearena.training.transfer import freeze, start_from


def dry_run(run: Run, data: Splits, init: str | None = None) -> Checkpoint:
    """What the run will save, with no weights. Its first stage starts from any `init`."""
    precision_name(run.trainer.get("precision", "auto"))
    ours = {"precision", "compile", "cuda_graphs", "sync_batchnorm"}
    trainer_arguments({k: v for k, v in run.trainer.items() if k not in ours}, instantiate=False)
    skeletons: dict[str, Skeleton] = {}
    trunk = replace(run.trunk, pretrained=False)
    for number, stage in enumerate(run.curriculum):
        parts = [data.train[key].skeleton for key in stage.datasets]
        if settings := stage.relabel:
            teacher = skeletons[run.teacher(number)]
            parts.append(joints_to_fill(data.train[settings.dataset], teacher, settings))
        skeleton = skeletons[stage.name] = Skeleton.union(parts)
        skeleton.require_shared(data.val[stage.validated_on].skeleton)
        if run.data.augmentation.mirror and skeleton.unpaired:
            raise InputError(
                f"poses cannot be mirrored, since {skeleton.mirror_obstacle}: rename it, or "
                "pass --data.augmentation.mirror false"
            )
        module = build_module(run.model, skeleton, trunk, stage.optimizer)
        if init and not number:
            start_from(init, module, run.trunk)
        freeze(module, stage.frozen)
    planned = run.checkpoint(skeleton)
    module.skeleton = planned.skeleton
    estimator = planned.estimator(module.eval())
    if run.unlabelled:
        unlabelled_source(run.unlabelled.source)
        if estimator.needs_boxes or not estimator.finds_joints:
            raise InputError(
                "--unlabelled is for a model that finds bodies and their joints by itself, unlike "
                f"{run.model.class_path}"
            )
    if not estimator.needs_boxes and run.proposals:
        raise InputError(f"proposals are for a two-stage model, unlike {run.model.class_path}")
    return planned
