"""`predict_photo` and `predict_video`: whole commands at 448 px, against Ultralytics."""

import subprocess
import sys
from math import nan
from pathlib import Path
from statistics import median
from typing import Any

from bench.harness import ROOT, Measurement, Setting
from bench.judging import ap_of
from bench.peers.environments import interpreter
from bench.wide.meter import metered
from posearena import InputError, convert, export, fit, generate, load_estimator
from posearena.drawing.scenes import Scenes
from posearena.formats import read_split
from posearena.formats.video import read_frames
from posearena.inference.annotated import predict_rows
from posearena.inference.inputs import padded

INPUT_SIZE, IMAGES = 448, 538
PEER = ROOT / "bench/peers/ultralytics_command.py"
PEER_MODELS = {
    "torch": "yolo.pt",
    "ONNX": "float32.onnx",
    "OpenVINO": "float32_openvino_model",
    "OpenVINO in int8": "int8_openvino_model",
}
Variants = dict[str, tuple[str, dict[str, Any]]]  # A file, and the options of `load_estimator`.


def predict_photo(setting: Setting) -> dict[str, Measurement]:
    """With the default flip test, which the peer lacks."""
    variants: Variants = {
        "": ("int8.onnx", {"engine": "onnxruntime"}),
        "_float32": ("float32.onnx", {"engine": "onnxruntime"}),
        "_checkpoint": ("model.ckpt", {}),
    }
    photograph = min(setting.photographs.images.glob("*.jpg"))
    return _measured("predict_photo", "a photograph", photograph, variants, 3, setting)


def predict_video(setting: Setting) -> dict[str, Measurement]:
    variants: Variants = {
        "": ("int8.onnx", {"mirror": False}),
        "_onnxruntime": ("int8.onnx", {"mirror": False, "engine": "onnxruntime"}),
        "_openvino": ("int8.onnx", {"mirror": False, "engine": "openvino"}),
        "_openvino_flipped": ("int8.onnx", {"mirror": True, "engine": "openvino"}),
        "_openvino_float32": ("float32.onnx", {"mirror": False, "engine": "openvino"}),
        "_checkpoint": ("model.ckpt", {"mirror": False}),
    }
    name = "PETS09-S2L1" if setting.unseen else "MOT16-09"
    if not (video := setting.coco.parent / "pedestrians" / name / "video.mp4").is_file():
        raise InputError(f"there is no {video}")
    return _measured("predict_video", "a video", video, variants, 2, setting)


def _measured(
    name: str, unit: str, source: Path, variants: Variants, rounds: int, setting: Setting
) -> dict[str, Measurement]:
    """Each of our variants against the peer's fastest. All take turns, in alternating order."""
    folder, photograph = _our_models(setting), min(setting.photographs.images.glob("*.jpg"))
    lines = _peer_lines(source, setting)
    for label, (model, options) in variants.items():
        line = [
            sys.executable,
            "-m",
            "posearena",
            "predict",
            folder / model,
            source,
            "--out=a.json",
        ]
        line += [f"--engine={options['engine']}"] if "engine" in options else []
        line += [f"--{'no-' * (not options['mirror'])}mirror"] if "mirror" in options else []
        lines[label] = line
    # Scoring first also fills numba's cache.
    scores = {k: _ap(folder / model, options, setting) for k, (model, options) in variants.items()}
    for label in PEER_MODELS:  # Its libraries are read once, and its bytecode written.
        metered(
            setting.scratch,
            "process",
            [word if word != source else photograph for word in lines[label]],
        )
    runs: dict[str, list[dict[str, float]]] = {label: [] for label in lines}
    for number in range(rounds):
        for label, line in list(lines.items())[:: -1 if number % 2 else 1]:
            runs[label].append(metered(setting.scratch, "process", line))
    seconds = {label: median(run["command"] for run in own) for label, own in runs.items()}
    fastest = min(PEER_MODELS, key=seconds.__getitem__)
    peers = {
        label: {"seconds": seconds[label], "MB": runs[label][-1]["memory"]} for label in PEER_MODELS
    }
    return {
        name + label: Measurement(
            seconds[label],
            seconds[fastest],
            unit,
            "AP",
            (scores[label], nan),
            details={"peer": f"Ultralytics on {fastest}", "MB": runs[label][-1]["memory"]} | peers,
        )
        for label in variants
    }


def _our_models(setting: Setting) -> Path:
    if not (folder := setting.runs / "small/gpn").joinpath("model.ckpt").exists():
        fit("gpn-small", folder, setting.coco)
    for name, options in ("float32", {}), ("int8", {"int8": True, "data": setting.coco}):
        if not (path := folder / f"{name}.onnx").exists():
            export(folder, path, **options)
    return folder


def _ap(model: Path, options: dict[str, Any], setting: Setting) -> float:
    truth = read_split(setting.coco, setting.photographs.images.name)
    truth = truth.subset(truth.spread(setting.at_most(IMAGES)))
    poses = predict_rows(load_estimator(model, **options), truth, range(len(truth)))
    return ap_of(list(poses), truth, setting.photographs.labels, setting.scratch)


def _peer_lines(source: Path, setting: Setting) -> dict[str, list[Any]]:
    """Its models are exported for the one size that ours takes this source at."""
    height, width, _ = next(read_frames(source)).image.shape
    size = padded(*(INPUT_SIZE * side / max(height, width) for side in (height, width)))
    python, home = interpreter("ultralytics"), setting.runs / "bench/yolo-{}x{}".format(*size)
    # This file is how OpenVINO's telemetry is refused.
    (home / "intel").mkdir(parents=True, exist_ok=True)
    (home / "intel/openvino_telemetry").write_text("0")
    quiet = {"HOME": home, "YOLO_CONFIG_DIR": home, "YOLO_OFFLINE": 1, "YOLO_AUTOINSTALL": "false"}
    # -P keeps the script's folder, with its other peers, off the path.
    start = ["env", *(f"{key}={value}" for key, value in quiet.items()), python, "-P", PEER]
    if not all((home / model).exists() for model in PEER_MODELS.values()):
        generate(drawn := setting.scratch / "drawn", "coco", Scenes(train=8, val=8))
        convert(drawn, labels := setting.scratch / "yolo", "yolo")  # Any calibration is as fast.
        line = [*start, "export", *map(str, size), labels / "data.yaml"]
        if (done := subprocess.run(line, cwd=home, capture_output=True, text=True)).returncode:
            raise InputError(f"Ultralytics could not export:\n{done.stdout}{done.stderr}")
    return {
        label: [*start, "predict", home / model, source, *map(str, size)]
        for label, model in PEER_MODELS.items()
    }
