"""ViTPose (Xu et al. 2022) from Hugging Face, as the two-stage model's single-person network."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from posearena.decoders.single_person import decode_regions
from posearena.errors import InputError
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.hub import load_from_hub
from posearena.inference.regions import highest_peaks
from posearena.inference.two_stage import People, TwoStageEstimator, person_regions
from posearena.networks.layers import Normalise
from posearena.structures import COCO, Skeleton

DEFAULT_NAME = "usyd-community/vitpose-base-simple"
SIGMA = 2.0  # Cells, of the heatmaps that it was trained on.
_LEAST_HEIGHT = 1e-4  # Heatmaps may be negative, and every joint needs a peak above 0.


class ViTPose(nn.Module):
    """(N, H, W, 3) uint8 crops to one stack of (N, K, H / 4, W / 4) heatmaps."""

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model, self.normalise = model, Normalise(processor.image_mean, processor.image_std)

    def forward(self, crops: Tensor) -> list[Tensor]:
        # ViTPose+ has an expert for each dataset, COCO's first. The other models ignore the index.
        experts = crops.new_zeros(len(crops), dtype=torch.long)
        return [self.model(self.normalise(crops), dataset_index=experts).heatmaps]


@dataclass(eq=False)
class ViTPoseEstimator(TwoStageEstimator):
    """Its maps are heights, not logits, and their corner cells lie on the crop's corner pixels."""

    def decode(self, output: People) -> Detection:
        boxes, maps = output.boxes[:, :4], output.logits
        regions = person_regions(boxes, self.size)
        # How much wider than the crop the cells reach: about half a cell at each end.
        pixels, cells = np.array(self.size), np.array(maps.shape[:1:-1])
        excess = (pixels - 1) / pixels * cells / (cells - 1) - 1
        margins = excess * (regions[:, 2:] - regions[:, :2]) / 2
        peaks = highest_peaks(maps.flatten(0, 1).clamp(min=_LEAST_HEIGHT))
        covered = regions + np.hstack([-margins, margins])
        poses = decode_regions(peaks, maps.shape, covered, output.boxes[:, 4])
        return Detection(replace(poses, boxes=boxes))


def load_vitpose(source: str, precision: str, device: torch.device) -> Estimator:
    """`source` is a hub name or a folder; if it is empty, `DEFAULT_NAME`."""
    name = source or DEFAULT_NAME
    model, processor = load_from_hub(name, "VitPoseForPoseEstimation")
    height, width = model.config.backbone_config.image_size
    return ViTPoseEstimator(
        ViTPose(model, processor).eval().to(device),
        _skeleton(name, model.config),
        height,
        precision,
        size=(width, height),
        sigma=SIGMA,
        min_score=0.05,
        max_oks=0.9,
    )


def _skeleton(name: str, config: Any) -> Skeleton:
    names = [label for _, label in sorted(config.id2label.items())]
    if names[0] == "LABEL_0":  # What transformers calls outputs that were given no names.
        if len(names) != len(COCO):
            raise InputError(f"{name}: name its {len(names)} joints in config.json's id2label")
        return COCO
    limbs = [(names[start], names[end]) for start, end in getattr(config, "edges", ())]
    skeleton = Skeleton.from_names(names, limbs)
    return COCO if skeleton.joints == COCO.joints else skeleton
