"""torchvision's Keypoint R-CNN as it comes, around a checkpoint's trained layers.

Its transform, proposals, pooling and keypoint decoding are its own. The layers were trained with
three things that it lacks, which are added: dense maps, a margin around each box, and the ranking.
"""

import math
from itertools import batched, groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models.detection import KeypointRCNN
from torchvision.ops import MultiScaleRoIAlign, Permute, roi_align

from posearena.decoders.bottom_up import pose_scores
from posearena.decoders.single_person import suppress_poses
from posearena.lightning_modules import MaskRCNN
from posearena.networks.layers import CONFIDENCE_BIAS
from posearena.networks.proposer import STRIDES
from posearena.networks.rcnn import DENSE_GAIN
from posearena.networks.trunks import Pyramid
from posearena.structures import Poses
from posearena.structures.regions import REGION_MARGIN, keypoint_regions

LEVELS = [str(stride) for stride in Pyramid.strides]


class Backbone(nn.Module):
    """The pyramid, on images that torchvision has normalised."""

    def __init__(self, trunk: Any) -> None:
        super().__init__()
        trunk.normalise = Permute([0, 3, 1, 2])
        self.trunk, self.out_channels = trunk, trunk.width

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        # RoIAlign would otherwise reorder a level each time that it reads it.
        levels = [level.contiguous() for level in self.trunk(images.permute(0, 2, 3, 1))]
        levels.append(levels[-1][..., ::2, ::2])
        return dict(zip(map(str, STRIDES), levels, strict=True))


class KeypointMaps(nn.Module):
    """Regions to (R, K, S, S) logarithms of joint scores."""

    def __init__(self, module: MaskRCNN) -> None:
        super().__init__()
        self.pool = MultiScaleRoIAlign(LEVELS, 14, sampling_ratio=1)
        self.head, self.dense = module.network.keypoint_head, module.network.dense
        self.log_area = math.log(2 * math.pi * module.sigma**2)

    def forward(self, features: dict[str, Tensor], regions: list[Tensor], sizes: list) -> Tensor:
        logits = self.head(self.pool(features, regions, sizes))
        evidence = DENSE_GAIN * (self.dense(features[LEVELS[0]]) - CONFIDENCE_BIAS)
        cornered, scale = [each + 0.5 for each in regions], 1 / int(LEVELS[0])
        logits = logits + roi_align(evidence, cornered, logits.shape[-1], scale, 1, True)
        return logits.flatten(2).log_softmax(2).view_as(logits) + self.log_area


class Predictor:
    """`batch_size` images of one shape share a pass, under autocast if there is a `dtype`."""

    def __init__(
        self,
        module: MaskRCNN,
        input_size: int,
        batch_size: int = 1,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.device, self.batch_size, self.dtype = module.device, batch_size, dtype
        network, heads = module.network, module.network.heads
        self.skeleton, self.max_oks = module.skeleton, module.max_oks
        self.model = model = KeypointRCNN(
            Backbone(network.trunk),
            min_size=input_size,
            max_size=input_size,
            rpn_anchor_generator=network.proposer.anchor_generator,
            rpn_head=network.proposer.head,
            rpn_pre_nms_top_n_test=2 * heads.proposals,
            rpn_post_nms_top_n_test=heads.proposals,
            box_roi_pool=MultiScaleRoIAlign(LEVELS, 7, sampling_ratio=1),
            box_head=network.boxes.box_head,
            box_predictor=network.boxes.box_predictor,
            box_score_thresh=heads.min_score,
            box_detections_per_img=heads.proposals,
            keypoint_head=nn.Identity(),
            keypoint_predictor=nn.Identity(),
        )
        model.roi_heads.keypoint_roi_pool = KeypointMaps(module)
        proposing = [str(stride) for stride in heads.proposal_strides]
        model.rpn.register_forward_pre_hook(
            lambda _, given: (given[0], {level: given[1][level] for level in proposing})
        )
        detections = model.roi_heads.postprocess_detections

        def with_margins(*given: Any) -> tuple:
            boxes, scores, labels = detections(*given)
            return list(map(keypoint_regions, boxes)), scores, labels

        model.roi_heads.postprocess_detections = with_margins
        model.eval()

    @torch.inference_mode()
    def __call__(self, images: list[np.ndarray]) -> list[Poses]:
        """Shapes are kept apart, since torchvision pads a batch to its largest height and width."""
        poses, order = {}, sorted(range(len(images)), key=lambda n: images[n].shape)
        for _, alike in groupby(order, lambda n: images[n].shape):
            for rows in batched(alike, self.batch_size):
                pixels = torch.from_numpy(np.stack([images[n] for n in rows])).to(self.device)
                with torch.autocast(self.device.type, self.dtype, self.dtype is not None):
                    found = self.model(list(pixels.permute(0, 3, 1, 2) / 255))
                poses.update(zip(rows, map(self._poses, found), strict=True))
        return [poses[n] for n in range(len(images))]

    def _poses(self, found: dict[str, Tensor]) -> Poses:
        found = {key: values.float().cpu() for key, values in found.items()}
        regions = found["boxes"].numpy()
        joint_scores = found["keypoints_scores"].exp().clamp(max=1).numpy()
        margins = (regions[:, 2:] - regions[:, :2]) * REGION_MARGIN / (1 + 2 * REGION_MARGIN)
        poses = Poses(
            found["keypoints"][..., :2].double().numpy(),
            joint_scores,
            found["scores"].numpy() * pose_scores(joint_scores),
            regions + np.hstack([margins, -margins]),
        )
        return suppress_poses(poses, self.skeleton, self.max_oks)
