"""YOLO26n-pose as a command: `export` or `predict`, and then that function's arguments.

Its weights are random, so it finds nobody and has nothing to write.
"""

import json
import shutil
import sys
from pathlib import Path

from ultralytics import YOLO

# Its fastest settings on a CPU, by the file that each is exported to.
EXPORTS = {
    "float32.onnx": {"format": "onnx"},
    "float32_openvino_model": {"format": "openvino"},
    "int8_openvino_model": {"format": "openvino", "quantize": 8},
}


def export(height: str, width: str, labels: str) -> None:
    """Into the working folder, for inputs of just this size. `labels` calibrate int8."""
    YOLO("yolo26n-pose.yaml").save("yolo.pt")
    for name, settings in EXPORTS.items():
        calibration = {"data": labels} if "quantize" in settings else {}
        made = YOLO("yolo.pt").export(imgsz=[int(height), int(width)], **settings, **calibration)
        shutil.move(made, name)


def predict(model: str, source: str, height: str, width: str) -> None:
    size = [int(height), int(width)]
    found = YOLO(model, "pose").predict(source, imgsz=size, stream=True, verbose=False)
    Path("out.json").write_text(json.dumps([each.keypoints.data.tolist() for each in found]))


if __name__ == "__main__":
    {"export": export, "predict": predict}[sys.argv[1]](*sys.argv[2:])
