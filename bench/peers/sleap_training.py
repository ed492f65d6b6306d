"""sleap-nn's own trainer and predictor, against the clock, channels-last and in our precision."""

import json
import shutil
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2
import numpy as np
import sleap_io as sio
import torch
from lightning import Callback, LightningModule
from lightning import Trainer as Loop
from loguru import logger
from omegaconf import DictConfig, OmegaConf
from sleap_nn.config_generator import ConfigGenerator
from sleap_nn.inference.run import predict
from sleap_nn.training.model_trainer import ModelTrainer

from bench.harness import Split
from posearena.files import write_json
from posearena.inference.hardware import choose_precision

# Its guide finds that every pretrained backbone beats its UNet in a fixed budget. This one has our
# ImageNet weights, and is cut at stride 16 as ours is.
BACKBONE = {
    "model_name": "timm/resnet18.tv_in1k", "out_indices": [0, 1, 2, 3], "max_stride": 16,
    "filters_rate": 1.0,
}  # fmt: skip
# It cuts and turns crops before it scales them, which at full size takes half of each step.
SHRINK = 0.5
ANCHOR, CROP = "thorax", 256  # In the pictures' own pixels, as all scales are.
CENTROID_SCALE, CENTROID_SHARE = 0.2, 0.3
OUTPUT_STRIDE, SIGMA = 4, 1.5
BATCH_SIZES = {"bottomup": 1, "centroid": 1, "centered_instance": 4}
LEARNING_RATE = 1e-3
WARM_UP, DECAY = 0.04, 0.6  # Shares of the time.
# AP rewards doubtful joints, which the stock 0.2 drops.
THRESHOLDS = {"peak_threshold": 0.1, "centroid_threshold": 0.1, "keypoint_threshold": 0.0}


class Trainer:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        logger.remove()
        logger.add(sys.stderr, level="ERROR")

    def train(
        self, pipeline: str, scale: float, split: Split, seconds: float, folder: Path
    ) -> dict[str, Any]:
        """Save each model's last weights, and return its samples and its loss in each tenth."""
        models = {"bottomup": (scale, 1.0)}
        if pipeline == "top-down":
            models = {
                "centroid": (CENTROID_SCALE, CENTROID_SHARE),
                "centered_instance": (scale, 1 - CENTROID_SHARE),
            }
        labels = self.scratch / "train.slp"
        sio.save_slp(as_sleap(split, self.scratch), str(labels))
        run: dict[str, Any] = {"samples": {}, "losses": {}}
        for head, (size, share) in models.items():
            shutil.rmtree(folder / head, ignore_errors=True)  # It would choose another name.
            trainer = Timed.get_model_trainer_from_config(configured(labels, head, size, folder))
            trainer.clock = clock = Clock(share * seconds)
            trainer.train()
            trainer.trainer.save_checkpoint(folder / head / "best.ckpt", weights_only=True)
            run["samples"][head] = BATCH_SIZES[head] * sum(map(len, clock.tenths))
            run["losses"][head] = [sum(losses) / len(losses) for losses in clock.tenths if losses]
        return run

    def predict(self, folder: Path, split: Split) -> Path:
        """COCO results of the models in `folder`, in the pictures' own pixels."""
        models = [str(folder / head) for head in BATCH_SIZES if (folder / head).exists()]
        video = as_sleap(split, self.scratch).video
        found = predict(video, model_paths=models, device="cpu", **THRESHOLDS)
        write_json(folder / "results.json", as_coco(found, split))
        return folder / "results.json"


def configured(labels: Path, head: str, scale: float, folder: Path) -> DictConfig:
    """What sleap-nn recommends for animals seen from above, changed to suit minutes on a CPU."""
    generator = ConfigGenerator.from_slp(str(labels)).auto(view="top").pipeline(head)
    generator.anchor_part(ANCHOR).crop_size(int(CROP * SHRINK))
    generator.output_stride(OUTPUT_STRIDE).sigma(SIGMA)
    config = generator.batch_size(BATCH_SIZES[head]).learning_rate(LEARNING_RATE).build()
    changes = {
        "data_config.data_pipeline_fw": "torch_dataset_cache_img_memory",
        "data_config.use_same_data_for_val": True,  # It never validates, so needs no slice.
        "data_config.preprocessing.scale": scale / SHRINK,
        "data_config.preprocessing.ensure_rgb": True,
        "data_config.augmentation_config.geometric.flip_p": 0.5,
        "model_config.backbone_config": {"pretrained": BACKBONE | {"output_stride": OUTPUT_STRIDE}},
        "trainer_config.ckpt_dir": str(folder),
        "trainer_config.run_name": head,
        "trainer_config.trainer_accelerator": "cpu",
        "trainer_config.train_steps_per_epoch": 10**7,  # One epoch, which the clock ends.
        "trainer_config.lr_scheduler": None,
        "trainer_config.save_ckpt": False,
        "trainer_config.enable_progress_bar": False,
        "trainer_config.visualize_preds_during_training": False,
    }
    if head == "bottomup":
        pafs = config.model_config.head_configs.bottomup.pafs
        pafs.edges = [list(edge) for edge in pafs.edges]  # OmegaConf 2.4 refuses its tuples.
    for key, setting in changes.items():
        OmegaConf.update(config, key, setting, merge=False)
    return config


class Clock(Callback):
    """Sets the rate by the time spent on batches, their loading included, and ends the run."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.tenths: list[list[float]] = [[] for _ in range(10)]

    def setup(self, loop: Loop, module: LightningModule, stage: str) -> None:
        loop.limit_val_batches = 0
        model = module.model.to(memory_format=torch.channels_last)
        if choose_precision("auto", torch.device("cpu")) == "bf16-mixed":
            forward = torch.autocast("cpu", torch.bfloat16)(model.forward)
            model.forward = lambda x: {name: maps.float() for name, maps in forward(x).items()}

    def on_train_start(self, loop: Loop, module: LightningModule) -> None:
        for group in loop.optimizers[0].param_groups:
            group["fused"] = True
        self.start = perf_counter()

    def on_train_batch_start(self, loop: Loop, *_: Any) -> None:
        spent = self.spent()
        for group in loop.optimizers[0].param_groups:
            group["lr"] = LEARNING_RATE * max(0, min(spent / WARM_UP, 1, (1 - spent) / DECAY))

    def on_train_batch_end(self, loop: Loop, _: LightningModule, outputs: Any, *__: Any) -> None:
        spent = self.spent()
        self.tenths[min(int(10 * spent), 9)].append(outputs["loss"].item())
        loop.should_stop = spent >= 1

    def spent(self) -> float:
        return (perf_counter() - self.start) / self.seconds


class Timed(ModelTrainer):
    clock: Clock

    def _setup_loggers_callbacks(self, **_: Any) -> tuple[list[Any], list[Callback]]:
        return [], [self.clock]


def as_sleap(split: Split, folder: Path) -> sio.Labels:
    """The pictures, shrunk into `folder`, as one video. A joint without a label is NaN."""
    coco = json.loads(split.labels.read_text())
    names, limbs = coco["categories"][0]["keypoints"], coco["categories"][0]["skeleton"]
    skeleton = sio.Skeleton(list(names))
    skeleton.add_edges([(names[a - 1], names[b - 1]) for a, b in limbs])
    skeleton.add_symmetries([(n, n.replace("left", "right")) for n in names if "left" in n])
    files = [str(folder / f"{split.images.name}-{image['id']}.bmp") for image in coco["images"]]
    for image, file in zip(coco["images"], files, strict=True):
        picture = cv2.imread(split.images / image["file_name"])
        cv2.imwrite(file, cv2.resize(picture, None, None, SHRINK, SHRINK, cv2.INTER_AREA))
    video = sio.Video.from_filename(files, grayscale=False)
    frames = {image["id"]: sio.LabeledFrame(video, n) for n, image in enumerate(coco["images"])}
    for body in coco["annotations"]:
        joints = np.reshape(body["keypoints"], (-1, 3))
        points = np.where(joints[:, 2:] > 0, joints[:, :2] * SHRINK, np.nan)
        frames[body["image_id"]].instances.append(sio.Instance.from_numpy(points, skeleton))
    return sio.Labels(list(frames.values()))


def as_coco(found: sio.Labels, split: Split) -> list[dict[str, Any]]:
    """COCO wants every joint, so one that was not found goes to the middle of the others."""
    coco, results = json.loads(split.labels.read_text()), []
    for frame in found:
        ids = {
            "image_id": coco["images"][frame.frame_idx]["id"],
            "category_id": coco["categories"][0]["id"],
        }
        for body in frame.instances:
            joints = body.numpy(scores=True)
            if not (seen := np.isfinite(joints).all(1)).any():
                continue
            joints[:, :2] /= SHRINK
            joints[~seen] = *joints[seen, :2].mean(0), 0
            score = body.score * joints[:, 2].mean()
            results.append(ids | {"keypoints": joints.ravel().tolist(), "score": float(score)})
    return results
