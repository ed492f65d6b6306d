"""Runs an MMDetection model for `mmdetection.py`, in an interpreter that has no posearena.

    python mmdetection_child.py CONFIG WEIGHTS DEVICE own|none

The last argument is the suppression that the model applies. Each request is a JSON line with a
picture's shape, then its RGB bytes. Each reply is a JSON line: first the class names, then for
every picture its rows of x0, y0, x1, y1, score, class. It must stay valid Python 3.8.
"""

import json
import math
import os
import sys
from pathlib import Path
from typing import Any

UNSUPPRESSED_BOXES = 3000  # Of all classes together.


def load(config_path: str, weights: str, device: str, suppression: str) -> Any:
    import torch
    from mmdet.apis import init_detector
    from mmengine import Config
    from mmengine.runner import load_checkpoint

    config = Config.fromfile(config_path)
    testing = config.model.get("test_cfg") or {}
    last_stage = testing.get("rcnn", testing)
    if suppression == "none" and last_stage and "nms" in last_stage:
        last_stage.update(nms={"type": "nms", "iou_threshold": 1.0}, max_per_img=UNSUPPRESSED_BOXES)
    device = device if torch.cuda.is_available() else "cpu"
    model = init_detector(config, weights, palette="random", device=device)

    # MMDetection only warns of weights that a checkpoint lacks, and leaves them random.
    for parameter in model.parameters():
        parameter.data.fill_(math.nan)
    load_checkpoint(model, weights, map_location="cpu")
    for name, parameter in model.named_parameters():
        if parameter.isnan().any():
            raise ValueError(f"{weights} does not fit the config: it has no {name} of that shape")
    return model


def serve(model: Any, reply: Any) -> None:
    import numpy as np
    from mmdet.apis import inference_detector

    reply(list(model.dataset_meta["classes"]))
    for line in sys.stdin.buffer:
        shape = json.loads(line)
        image = np.frombuffer(sys.stdin.buffer.read(math.prod(shape)), np.uint8).reshape(shape)
        found = inference_detector(model, image[..., ::-1].copy()).pred_instances  # It takes BGR.
        reply(np.column_stack([part.cpu() for part in (found.bboxes, found.scores, found.labels)]))


def main() -> None:
    sys.path[0] = str(Path.cwd())  # Where a config's `custom_imports` are looked for.
    # Libraries print to standard output, so the replies take that pipe for themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def reply(value: Any) -> None:
        print(json.dumps(value, default=lambda array: array.tolist()), file=replies, flush=True)

    try:
        serve(load(*sys.argv[1:]), reply)
    except Exception as error:
        reply({"error": f"{type(error).__name__}: {error}"})


if __name__ == "__main__":
    main()
