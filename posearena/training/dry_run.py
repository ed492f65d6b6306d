"""All of a run but the training, so that its mistakes surface now and not after hours."""

from dataclasses import replace

from posearena.checkpoints.checkpoint import Checkpoint, build_module
from posearena.errors import InputError
from posearena.recipes.run import Run
from posearena.structures import Skeleton
from posearena.training.data import Splits
from posearena.training.relabel import joints_to_fill
from posearena.training.transfer import freeze


def dry_run(run: Run, data: Splits) -> Checkpoint:
    """What the run will save, with no weights."""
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
        freeze(module, stage.frozen)
    planned = run.checkpoint(skeleton)
    module.skeleton = planned.skeleton
    if not planned.estimator(module.eval()).needs_boxes and run.proposals:
        raise InputError(f"proposals are for a two-stage model, unlike {run.model.class_path}")
    return planned
