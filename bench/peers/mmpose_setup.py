"""MMPose on current torch. Importing this fills MMPose's registries."""

import json
import sys
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

import mmpose
from mmengine import Config, MMLogger

from bench.harness import Split

# MMPose imports mmcv's compiled operators and MMDetection, and no code that runs here calls them.
sys.modules |= {"mmcv._ext": MagicMock(), "mmdet": ModuleType("mmdet"), "mmdet.utils": MagicMock()}
# xtcocotools is a fork of pycocotools whose wheels predate NumPy 2.
for part in "", ".coco", ".cocoeval", ".mask":
    sys.modules[f"xtcocotools{part}"] = import_module(f"pycocotools{part}")
warnings.simplefilter("ignore")
MMLogger.get_instance("mmengine", log_level="ERROR")
import_module("mmpose.utils").register_all_modules()

CONFIGS = Path(mmpose.__file__).parent / ".mim/configs/body_2d_keypoint"
BOTTOM_UP = "dekr/coco/dekr_hrnet-w32_8xb10-140e_coco-512x512.py"
TOP_DOWN = "topdown_heatmap/coco/td-hm_res50_8xb64-210e_coco-256x192.py"


def stock(name: str) -> Config:
    return Config.fromfile(CONFIGS / name)


def dataset(config: Config, pipeline: list, split: Split, scratch: Path, **more: Any) -> Any:
    """A COCO split, with outlines only where they mask the loss: each sample copies its labels."""
    content = json.loads(split.labels.read_text())
    for person in content["annotations"]:
        x, y, width, height = person["bbox"]
        box = [[x, y, x + width, y, x + width, y + height, x, y + height]]
        masked = person["iscrowd"] or not person["num_keypoints"]
        person["segmentation"] = (person.get("segmentation") or box) if masked else []
    labels = scratch / f"lean-{split.labels.name}"
    labels.write_text(json.dumps(content))
    return import_module("mmpose.datasets").CocoDataset(
        ann_file=str(labels),
        data_mode=config.data_mode,
        data_prefix={"img": str(split.images)},
        pipeline=pipeline,
        **more,
    )
