from functools import cache

import numpy as np
import torch

from posearena.checkpoints.model import build_module
from posearena.datamodules.crops import warp_sample
from posearena.formats import read_split
from posearena.formats.listed import read_listed_image
from posearena.lightning_modules import (
    GPN,
    MSPAF,
    PAF,
    FasterRCNN,
    MaskRCNN,
    OneStage,
    TopDown,
    TwoHeaded,
    TwoStage,
)
from posearena.networks.faster_rcnn import BoxHeads
from posearena.networks.rcnn import RCNNHeads
from posearena.networks.trunks import Trunk
from posearena.recipes.reading import read_recipe, runs_of
from posearena.structures import COCO, People, Skeleton
from posearena.structures.geometry import PADDING_COLOUR, Affine
from posearena.targets import Batch, JointTargets

MODELS = ["gpn", "mspaf", "mask-rcnn"]
STAR = Skeleton.from_names(
    ["Nose", "Left Wrist", "Right Wrist", "Left Ankle", "Right Ankle"],
    [("nose", f"{side}_{part}") for side in ("left", "right") for part in ("wrist", "ankle")],
)


PAPER = Trunk("paper", 16, pretrained=False)
TINY = Trunk("test_resnet", 16, pretrained=False)
IMAGES = torch.randint(256, (2, 64, 64, 3), generator=torch.Generator().manual_seed(0)).byte()

# Overrides that take any recipe through two steps, and that shrink it.
BRIEF = {
    "budget.steps": 2,
    "data.batch_size": 2,
    "data.curve_images": 1,
    "trunk.pretrained": False,
    "trainer.accelerator": "cpu",
}
SMALL = {
    "data.input_size": 64,
    "data.crop_size": 64,
    "trunk.width": 16,
    "trainer.precision": "32-true",
}
# Overrides under which the demo's models take two thirds of the time, and still learn.
NARROW = {"trunk.width": 32, "trunk.options.channels": [16, 32, 48, 64]}
_NARROW_HEADS = {"keypoint_width": 32, "box_width": 64}
# For a test in which what is learnt does not matter.
SMALL_RCNN = {
    "class_path": "posearena.lightning_modules.MaskRCNN",
    "init_args": {
        "keypoint_regions": 2,
        "heads": {
            "proposal_strides": [16],
            "anchor_size": 3.5,
            "proposals": 16,
            "box_regions": 12,
            "box_width": 16,
            "keypoint_width": 8,
            "keypoint_dilations": [1],
            "keypoint_cells": 28,
            "dense": True,
            "max_people": 4,
        },
    },
}


def narrow_demo():
    """The demo's recipe with narrow models, as plain values."""
    recipe = read_recipe("demo")
    recipe["trunk"]["width"] = NARROW["trunk.width"]
    recipe["trunk"]["options"]["channels"] = NARROW["trunk.options.channels"]
    recipe["models"]["mask-rcnn"]["model"]["init_args"]["heads"] |= _NARROW_HEADS
    return recipe


@cache
def _narrow_runs():
    return runs_of("demo", narrow_demo())


def small_module(name, skeleton):
    run = _narrow_runs()[name]
    torch.manual_seed(0)
    return build_module(run.model, skeleton, run.trunk, run.optimizer)


_HEADS = {"proposals": 8, "box_width": 16, "proposal_strides": (4, 8, 16, 32, 64)}
PARADIGMS = {
    "gpn": (GPN, {"stacks": 2}),
    "gpn of the paper": (GPN, {"offset_loss": "squared", "targets": JointTargets(nudge=8)}),
    "mspaf": (MSPAF, {}),
    "paf": (PAF, {"stages": 2, "layers": 1}),
    "one-stage": (OneStage, {}),
    "top-down": (TopDown, {"size": (64, 64), "threshold": 0.01, "min_score": 0.01}),
    "two-headed": (TwoHeaded, {}),
    "two-stage": (TwoStage, {"size": (64, 64), "stacks": 2, "prm": True}),
    "faster-rcnn": (FasterRCNN, {"heads": BoxHeads(**_HEADS)}),
    "mask-rcnn": (
        MaskRCNN,
        {"heads": RCNNHeads(**_HEADS, keypoint_width=8, dense=True), "keypoint_regions": 2},
    ),
}


def paradigm(name, skeleton=COCO):
    """One of every kind of module, at its smallest."""
    kind, settings = PARADIGMS[name]
    torch.manual_seed(0)
    return kind(skeleton, TINY, **settings)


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


def few_images(scenes, skeleton, count=3):
    """Some labels, and their whole images as a batch, 96 pixels wide."""
    truth = read_split(scenes, "train").subset(np.arange(count)).converted(skeleton)
    warp = Affine.zoom(0.3, 0.3)
    crops = [
        warp_sample(read_listed_image(truth, row), truth.people_in(row), [], warp, (96, 96))
        for row in range(count)
    ]
    return truth, Batch.collate(crops)


def grid(batch, stride):
    """(H, W, 2) each cell's centre, in pixels."""
    _, height, width = batch.map_shape(stride)
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))) * stride + (stride - 1) / 2


def lit(size, *points):
    """Point n lights channel n of a picture in the padding's colour."""
    image = np.full((size[1], size[0], 3), PADDING_COLOUR, np.uint8)
    for channel, (x, y) in enumerate(points):
        image[y, x, channel] = 255
    return image


def light(image, channel=0):
    """The centre of a channel's brightness above the padding's."""
    weights = np.asarray(image)[..., channel].astype(float) - PADDING_COLOUR[channel]
    rows, columns = np.indices(weights.shape)
    return np.average(columns, weights=weights), np.average(rows, weights=weights)


def random_boxes(*shape, reach=96, sides=(4, 60)):
    corners = torch.rand(*shape, 2) * 1.2 * reach - 0.2 * reach
    extents = torch.empty(*shape, 2).uniform_(*np.log(sides)).exp()
    return torch.cat([corners, corners + extents], -1)


GERMAN = [name.replace("left", "links").replace("right", "rechts") for name in COCO.joints]
