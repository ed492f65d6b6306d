"""MMPose's top-down ResNet-18, trained against the clock channels-last and in our precision."""

import time
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import timm
import torch
from mmengine.dataset import pseudo_collate
from mmengine.runner import set_random_seed
from mmpose.registry import METRICS, MODELS
from torch.utils.data import DataLoader

from bench.harness import Split
from bench.peers import mmpose_setup as setup
from posearena.files import atomic
from posearena.inference.hardware import choose_precision

WEIGHTS = "resnet18.tv_in1k"
# These stock options learnt most in half-minute trials, scored on a slice held out of the training
# split. The trunk is cut and frozen as ours is. Tried too: the whole trunk, the usual wide
# deconvolutions, other rates, and the SimCC, RTMCC, RLE and DSNT heads.
BACKBONE = {
    "type": "ResNet", "depth": 18, "frozen_stages": 1,
    "num_stages": 3, "strides": (1, 2, 2), "dilations": (1, 1, 1), "out_indices": (2,),
}  # fmt: skip
HEAD = {"in_channels": 256, "deconv_out_channels": (128, 64), "deconv_kernel_sizes": (4, 4)}
CODEC = {"type": "UDPHeatmap", "input_size": (96, 128), "heatmap_size": (24, 32), "sigma": 1.5}
LEARNING_RATE, BATCH_SIZE = 2e-3, 16
WARM_UP, DECAY = 0.04, 0.6  # Shares of the time.


class Trainer:
    def __init__(self, scratch: Path) -> None:
        set_random_seed(0)
        self.native = choose_precision("auto", torch.device("cpu")) == "bf16-mixed"
        self.config, self.scratch = setup.stock(setup.TOP_DOWN), scratch
        for step in *self.config.train_pipeline, *self.config.val_pipeline:
            if step.type == "TopdownAffine":
                step.update(input_size=CODEC["input_size"], use_udp=True)
            elif step.type == "GenerateTarget":
                step.encoder = CODEC
        model = self.config.model
        model.backbone, model.head = BACKBONE, {**model.head, **HEAD, "decoder": CODEC}
        model.train_cfg, model.test_cfg = {"compute_acc": False}, {"flip_test": True}
        self.model = MODELS.build(model).to(memory_format=torch.channels_last)
        # MMPose hands the maps to NumPy, which has no bfloat16.
        self.model.head.final_layer.register_forward_hook(lambda _, __, maps: maps.float())

    def train(self, split: Split, seconds: float, checkpoint: Path) -> dict[str, Any]:
        """Save the last weights, and return the samples seen and the loss in each tenth."""
        model = self.model
        model.head.init_weights()
        weights = timm.create_model(WEIGHTS, pretrained=True, num_classes=0).state_dict()
        model.backbone.load_state_dict({key: weights[key] for key in model.backbone.state_dict()})
        data = setup.dataset(self.config, self.config.train_pipeline, split, self.scratch)
        loader = DataLoader(data, BATCH_SIZE, True, collate_fn=pseudo_collate, drop_last=True)
        optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
        tenths: list[list[float]] = [[] for _ in range(10)]
        model.train()
        start = time.perf_counter()
        for batch in chain.from_iterable(repeat(loader)):
            if (spent := (time.perf_counter() - start) / seconds) >= 1:
                break
            share = min(spent / WARM_UP, 1, (1 - spent) / DECAY)
            optimizer.param_groups[0]["lr"] = share * LEARNING_RATE
            loss, _ = model.parse_losses(self._run(batch, "loss"))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            tenths[int(10 * spent)].append(loss.item())
        with atomic(checkpoint) as scratch:
            torch.save(model.state_dict(), scratch)
        return {
            "samples": BATCH_SIZE * sum(map(len, tenths)),
            "losses": [sum(losses) / len(losses) for losses in tenths if losses],
        }

    @torch.no_grad()
    def predict(self, checkpoint: Path, split: Split, boxes: Path) -> Path:
        """COCO results for these boxes, mirrored, with MMPose's own rescoring and OKS-NMS."""
        self.model.load_state_dict(torch.load(checkpoint))
        self.model.eval()
        testing = {"bbox_file": str(boxes), "test_mode": True}
        data = setup.dataset(self.config, self.config.val_pipeline, split, self.scratch, **testing)
        prefix = self.scratch / "mmpose"
        options = {"ann_file": str(split.labels), "outfile_prefix": str(prefix)}
        writer = METRICS.build({"type": "CocoMetric", "format_only": True, **options})
        writer.dataset_meta = data.metainfo
        for batch in DataLoader(data, 32, collate_fn=pseudo_collate):
            writer.process(batch, [found.to_dict() for found in self._run(batch, "predict")])
        writer.compute_metrics(writer.results)
        return prefix.with_suffix(".keypoints.json")

    def _run(self, batch: dict[str, Any], mode: str) -> Any:
        batch = self.model.data_preprocessor(batch, mode == "loss")
        images = batch["inputs"].contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16, self.native):
            return self.model(images, batch["data_samples"], mode)
