"""Interchangeable LightningModules: each a network, its targets and its loss."""

from posearena.lightning_modules.base import PoseModule
from posearena.lightning_modules.faster_rcnn import FasterRCNN
from posearena.lightning_modules.gpn import GPN
from posearena.lightning_modules.mask_rcnn import MaskRCNN
from posearena.lightning_modules.mspaf import MSPAF, PAF
from posearena.lightning_modules.one_stage import OneStage
from posearena.lightning_modules.optimizer import Optimizer
from posearena.lightning_modules.scoring import PoseScore
from posearena.lightning_modules.top_down import TopDown
from posearena.lightning_modules.two_headed import TwoHeaded
from posearena.lightning_modules.two_stage import TwoStage

__all__ = [
    "GPN",
    "MSPAF",
    "PAF",
    "FasterRCNN",
    "MaskRCNN",
    "OneStage",
    "Optimizer",
    "PoseModule",
    "PoseScore",
    "TopDown",
    "TwoHeaded",
    "TwoStage",
]
