import numpy as np
import torch

from posearena.structures import People, Skeleton
from posearena.targets import Batch
from posearena.training.checkpoints import build_module
from posearena.training.recipes import load_recipe

MODELS = ["gpn", "mspaf", "mask-rcnn"]
STAR = Skeleton.from_names(
    ["Nose", "Left Wrist", "Right Wrist", "Left Ankle", "Right Ankle"],
    [("nose", f"{side}_{part}") for side in ("left", "right") for part in ("wrist", "ankle")],
)


def small_module(name, skeleton):
    run = load_recipe("demo")[name]
    torch.manual_seed(0)
    return build_module(run.model, skeleton, run.trunk, run.optimizer)


def people_at(joints, boxes=None, crowd=None):
    """People of one image, from (N, K, 2) joints in which NaN is unlabelled."""
    joints = np.asarray(joints, float)
    if boxes is None:
        boxes = np.hstack([np.nanmin(joints, 1) - 2, np.nanmax(joints, 1) + 2])
    boxes = np.asarray(boxes, float)
    return People(
        image=np.zeros(len(joints), np.int64),
        joints=np.nan_to_num(joints),
        visibility=(2 * ~np.isnan(joints[..., 0])).astype(np.uint8),
        boxes=boxes,
        areas=(boxes[:, 2:] - boxes[:, :2]).prod(1) / 2,
        crowd=np.zeros(len(joints), bool) if crowd is None else np.array(crowd),
    )


def random_batch(seed, crops=3, people=7, joints=4, width=96, height=64):
    """Overlapping people of all sizes, with some joints unlabelled or outside their crop."""
    rng = np.random.default_rng(seed)
    return Batch(
        images=torch.zeros(crops, height, width, 3, dtype=torch.uint8),
        ignored=torch.zeros(crops, height // 4, width // 4, dtype=torch.bool),
        annotated=torch.ones(crops, joints, dtype=torch.bool),
        owners=torch.tensor(np.sort(rng.integers(0, crops, people))),
        joints=torch.tensor(
            rng.uniform(-10, [width + 10, height + 10], (people, joints, 2))
        ).float(),
        labelled=torch.tensor(rng.random((people, joints)) < 0.8),
        boxes=torch.zeros(people, 4),
        sizes=torch.tensor(rng.uniform(20, 200, people)).float(),
    )
