"""torchvision's Keypoint R-CNN on ResNet-50 FPN, with its COCO weights."""

import hashlib
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.models.detection import KeypointRCNN, KeypointRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.roi_heads import keypointrcnn_inference
from torchvision.ops import FrozenBatchNorm2d

from posearena.errors import InputError
from posearena.inference.arrays import to_host
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.regions import per_image
from posearena.inference.testing import Testing
from posearena.structures import COCO, Poses
from posearena.structures.geometry import Affine

WEIGHTS = KeypointRCNN_ResNet50_FPN_Weights.COCO_V1
WEIGHTS_NAME = WEIGHTS.url.rpartition("/")[2]
SHORTER_SIDE, LONGER_SIDE = 800, 1333
PROPOSALS = 1000  # torchvision's. It would keep only 100 of the people among them.
THRESHOLD = 0.5  # Its score is the probability of a person. This is not fitted to any data.

Found = dict[str, Tensor]  # One image's `boxes`, `scores`, `keypoints` and `keypoints_scores`.


@dataclass(eq=False)
class TorchvisionEstimator(Estimator):
    """The network scales an image itself: to `shorter_side`, unless that exceeds `input_size`.

    At the default `input_size` those are torchvision's limits. At any other, it alone decides.
    """

    shorter_side: int = field(init=False)

    def __post_init__(self) -> None:
        self.precision = "32-true"  # torchvision decodes boxes in the network's own type.
        super().__post_init__()
        self.shorter_side = SHORTER_SIDE if self.input_size == LONGER_SIDE else self.input_size

    def check(self, testing: Testing) -> None:
        super().check(testing)
        testing.refuse("scales")

    def framing(self, region: np.ndarray) -> tuple[Affine, tuple[int, int]]:
        corner = np.floor(region[:2])
        width, height = np.ceil(region[2:4] - corner).clip(1)
        return Affine(np.column_stack([np.eye(2), -corner])), (int(width), int(height))

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> list[Found]:
        network, pictures = self.network, list(images.permute(0, 3, 1, 2) / 255)
        network.transform.min_size = (self.shorter_side,)
        network.transform.max_size = self.input_size
        if boxes is None:
            return network(pictures)
        scaled, people = network.transform(pictures, [{"boxes": rows[:, :4]} for rows in boxes])
        regions, heads = [each["boxes"] for each in people], network.roi_heads
        features = network.backbone(scaled.tensors)
        pooled = heads.keypoint_roi_pool(features, regions, scaled.image_sizes)
        logits = heads.keypoint_predictor(heads.keypoint_head(pooled))
        joints = keypointrcnn_inference(logits, regions)
        for each, rows, points, heights in zip(people, boxes, *joints, strict=True):
            each |= {"scores": rows[:, 4], "keypoints": points, "keypoints_scores": heights}
        sizes = [tuple(images.shape[1:3])] * len(images)
        return network.transform.postprocess(people, scaled.image_sizes, sizes)

    def decode(self, output: Found) -> Detection:
        return self.decode_batch([output])[0]

    def decode_batch(self, outputs: list[Found]) -> list[Detection]:
        points, logits, scores, boxes = (
            torch.cat([each[key] for each in outputs])
            for key in ("keypoints", "keypoints_scores", "scores", "boxes")
        )
        # torchvision scores a joint by its map's highest logit.
        fields = to_host(points[..., :2], logits.sigmoid(), scores, boxes)
        poses = Poses(*(values.astype(float) for values in fields))
        found = per_image(poses, [each["boxes"] for each in outputs])
        return [Detection(each[np.argsort(-each.scores, kind="stable")]) for each in found]


def load_keypoint_rcnn(source: str, precision: str, device: torch.device) -> Estimator:
    """`source` is a file of weights or a folder with one. If it is empty, they are downloaded."""
    path = _weights_file(Path(source).expanduser()) if source else Path(WEIGHTS_NAME)
    state = _read(path) if source else _download()
    trunk = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    network = KeypointRCNN(
        trunk, num_classes=2, num_keypoints=len(COCO), box_detections_per_img=PROPOSALS
    )
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(f"{path} does not fit torchvision's keypointrcnn_resnet50_fpn") from error
    if _is_published(path):  # These weights were trained so, and torchvision runs them so.
        for layer in network.modules():
            if isinstance(layer, FrozenBatchNorm2d):
                layer.eps = 0.0
    network = network.eval().to(device)
    return TorchvisionEstimator(
        network, COCO, LONGER_SIDE, precision, operating_threshold=THRESHOLD
    )


def _is_published(path: Path) -> bool:
    """Under its own name, or under any other: that name ends in the start of the file's hash."""
    if path.name == WEIGHTS_NAME:
        return True
    with path.open("rb") as file:
        return f"-{hashlib.file_digest(file, 'sha256').hexdigest()[:8]}." in WEIGHTS_NAME


def _download() -> Any:
    try:
        return WEIGHTS.get_state_dict(check_hash=True, weights_only=True)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"cannot download keypoint-rcnn's weights: {error}. Fetch {WEIGHTS.url} elsewhere, "
            "and name the model keypoint-rcnn:FILE"
        ) from error


def _weights_file(path: Path) -> Path:
    if path.is_file():
        return path
    if not path.is_dir():
        raise InputError(f"{path}: there is no such file or folder")
    files = [*path.glob(WEIGHTS_NAME)] or [*path.glob("*.pth"), *path.glob("*.pt")]
    if len(files) != 1:
        raise InputError(f"{path} holds {len(files)} .pth or .pt files; name the one to load")
    return files[0]


def _read(path: Path) -> Any:
    """A state dict, which torchvision's training script saves under `model`."""
    try:
        content = torch.load(path, "cpu", weights_only=True)
        return content.get("model", content)
    except (pickle.PickleError, RuntimeError, EOFError, LookupError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or holds more than a network's weights") from error
