"""Run by MMDetection's Python: saves a small seeded model and its boxes for FOLDER/photo.png."""

import json
import sys
from pathlib import Path

import mmdet
import torch
from mmdet.apis import inference_detector, init_detector
from mmengine import Config

folder = Path(sys.argv[1])
shipped = Path(mmdet.__file__).parent / ".mim" / "configs"
config = Config.fromfile(shipped / "faster_rcnn" / "faster-rcnn_r50_fpn_1x_coco.py")
config.model.backbone.update(depth=18, init_cfg=None)
config.model.neck.in_channels = [64, 128, 256, 512]
config.model.roi_head.bbox_head.update(num_classes=3, fc_out_channels=32)
config.model.test_cfg.rpn.max_per_img = 30
config.test_dataloader.dataset.pipeline[1].scale = (128, 96)
config.dump(folder / "config.py")

torch.manual_seed(0)
model = init_detector(config, palette="random", device="cpu")
meta = {"dataset_meta": {"classes": ("kite", "person", "dog")}}
torch.save({"state_dict": model.state_dict(), "meta": meta}, folder / "weights.pth")
partial = {key: value for key, value in model.state_dict().items() if "fc_cls" not in key}
torch.save({"state_dict": partial, "meta": meta}, folder / "partial.pth")

found = inference_detector(model, str(folder / "photo.png")).pred_instances
rows = torch.column_stack([found.bboxes, found.scores, found.labels])
(folder / "expected.json").write_text(json.dumps(rows.tolist()))
