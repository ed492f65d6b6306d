"""torchvision's ResNet-50 Keypoint R-CNN in training, with all that speeds it up as it comes.

It runs channels-last in mixed precision, with fused SGD. Its batches are ours, already on the
device, so it pays for no loading.
"""

from itertools import cycle, islice

import torch
from torch import Tensor
from torchvision.models.detection import keypointrcnn_resnet50_fpn

from posearena.datamodules import PoseDataModule
from posearena.inference.hardware import AUTOCAST_TYPES, choose_precision
from posearena.targets import Batch

BATCHES = 8
RATE = 1e-3  # Low enough that random weights do not diverge.


class Trainee:
    def __init__(self, data: PoseDataModule, device: torch.device) -> None:
        side = data.settings.crop_size
        self.model = keypointrcnn_resnet50_fpn(
            weights_backbone=None, num_keypoints=len(data.skeleton), min_size=side, max_size=side
        ).to(device, memory_format=torch.channels_last)
        # Its keypoint loss takes only the usual memory order.
        predictor = self.model.roi_heads.keypoint_predictor
        predictor.register_forward_hook(lambda _, given, logits: logits.contiguous())
        self.optimizer = torch.optim.SGD(self.model.parameters(), RATE, 0.9, fused=True)
        self.device, self.dtype = device, AUTOCAST_TYPES[choose_precision("auto", device)]
        batches = islice(data.train_dataloader(), BATCHES if device.type == "cuda" else 1)
        self._listed = [_lists(Batch(*(part.to(device) for part in each))) for each in batches]
        self._batches = cycle(self._listed)

    def warm_up(self) -> None:
        # The number of its regions changes at each step, and cuDNN would search anew for each.
        torch.backends.cudnn.benchmark = False
        for _ in self._listed:
            self.step()

    def step(self) -> int:
        """Returns the number of crops."""
        images, targets = next(self._batches)
        self.optimizer.zero_grad()
        with torch.autocast(self.device.type, self.dtype, self.dtype is not None):
            loss = sum(self.model(images, targets).values())
        loss.backward()
        self.optimizer.step()
        return len(images)


def _lists(batch: Batch) -> tuple[list[Tensor], list[dict[str, Tensor]]]:
    joints = torch.cat([batch.joints, batch.labelled[..., None]], -1)
    targets = [
        {"boxes": batch.boxes[own], "keypoints": joints[own], "labels": own[own].long()}
        for own in (batch.owners == crop for crop in range(len(batch.images)))
    ]
    return list(batch.images.permute(0, 3, 1, 2) / 255), targets
