"""Train and run every paradigm briefly, beside torchvision's Keypoint R-CNN, with no network."""

import argparse
import platform
import sys
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from bench.clock import timed
from bench.gpu.meter import Meter, Rate, TrainingMeter
from bench.harness import ROOT
from bench.peers.torchvision_rcnn import Predictor
from bench.peers.torchvision_training import Trainee
from posearena import InputError, fit, load_estimator
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.datamodules import PoseDataModule
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.files import write_json
from posearena.formats import read_split
from posearena.formats.listed import read_listed_image
from posearena.inference.hardware import describe, device_for
from posearena.lightning_modules import MaskRCNN
from posearena.metrics import score
from posearena.recipes.reading import load_recipe
from posearena.structures import Annotations, Poses
from posearena.yamltext import load_yaml

SCENES = Scenes(train=300, val=64, size=(640, 480))
TIMED_ALONE, PEER_BATCH_SIZE = 30, 16
HEADING = """\
| Model | Training: crops/s | Busy, % | Predicting: pictures/s | Busy, % | Latency, ms | AP |
|---|--:|--:|--:|--:|--:|--:|"""

Row = dict[str, float | None]
Predict = Callable[[Sequence[int]], list[Poses]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    add, device = parser.add_argument, device_for()
    usual = Path(__file__).with_name("recipe.yaml") if device.type == "cuda" else "demo"
    add("models", nargs="*", metavar="MODEL", help="of the recipe (default: all)")
    add("--recipe", default=usual, help="by default ResNet-50 networks, or on a CPU the demo's")
    add("--data", type=Path, metavar="DIR", help="a dataset, in place of generated scenes")
    add("--seconds", type=float, default=15, metavar="S", help="of training for each model")
    add("--set", nargs=2, action="append", default=[], metavar=("KEY", "VALUE"), help="override")
    add("--out", type=Path, default=ROOT / "runs/gpu-check.json", metavar="FILE")
    options = parser.parse_args()
    overrides = {
        "budget.minutes": options.seconds / 60,
        "trunk.pretrained": False,
        "trainer.limit_val_batches": 0,
        "trainer.callbacks": [{"class_path": "bench.gpu.meter.TrainingMeter"}],
    } | {key: load_yaml(value) for key, value in options.set}
    runs, rows = load_recipe(options.recipe, overrides), {}
    with TemporaryDirectory() as scratch:
        if (data := options.data) is None:
            generate(data := Path(scratch, "scenes"), "coco", SCENES)
        pictures = Pictures(read_split(data, "val"), options.seconds / 5)
        for name in options.models or runs:
            model = fit(options.recipe, Path(scratch, name), data, overrides, name)
            if (trained := TrainingMeter.last) is None:
                raise InputError(f"{name} took too few steps to be timed; raise --seconds")
            rows[name] = _trained(trained) | pictures.measure(pictures.ours(model))
            saved = Checkpoint.load(model)
            if isinstance(module := saved.module(), MaskRCNN) and module.network.dense:
                training = _trained(None)
                if saved.trunk.architecture.startswith("resnet50"):  # As the stock one's is.
                    crops = PoseDataModule.from_folder(data, runs[name].data)
                    training = _peer_training(Trainee(crops, device), options.seconds / 3)
                rows["torchvision"] = training | pictures.peer(saved, device)
            write_json(options.out, _setting(options, device) | {"models": rows}, 2)
    print(f"{describe(device)}\n\n{HEADING}")
    for name, row in rows.items():
        cells = ("" if value is None else f"{value:,.1f}" for value in row.values())
        print(f"| {name} | {' | '.join(cells)} |")


class Pictures:
    """The validation pictures, decoded. Both sides look at each once, unmirrored."""

    def __init__(self, truth: Annotations, seconds: float) -> None:
        self.truth, self.seconds = truth.subset(truth.spread(SCENES.val)), seconds
        self.images = [read_listed_image(self.truth, row) for row in range(len(self.truth))]

    def ours(self, model: Path) -> Predict:
        estimator, boxes = load_estimator(model, mirror=False), self.truth.true_boxes()

        def predict(rows: Sequence[int]) -> list[Poses]:
            given = (boxes[row] for row in rows) if estimator.needs_boxes else None
            return estimator((self.images[row] for row in rows), given)

        return predict

    def peer(self, saved: Checkpoint, device: torch.device) -> Row:
        """torchvision's pipeline on the same weights, in the faster of its two precisions."""
        rows = []
        for dtype in [None, torch.float16] if device.type == "cuda" else [None]:
            batch_size = PEER_BATCH_SIZE if device.type == "cuda" else 1
            peer = Predictor(saved.module().to(device), saved.input_size, batch_size, dtype)
            rows.append(self.measure(lambda some, peer=peer: peer([self.images[n] for n in some])))
        return max(rows, key=lambda row: row["pictures_per_second"])

    def measure(self, predict: Predict) -> Row:
        """The timed stream repeats the pictures, and follows one like it, which warms up."""
        rows = list(range(len(self.images)))
        ap = score(self.truth, predict(rows)).metrics["ap"]
        many = rows * max(1, round(self.seconds / timed(lambda: predict(rows)).seconds))
        predict(many)
        meter = Meter()
        rate = meter.stop(len(predict(many)))
        for _ in "warm-up", "measured":
            alone = [timed(lambda row=row: predict([row])).seconds for row in rows[:TIMED_ALONE]]
        return {
            "pictures_per_second": rate.per_second,
            "predicting_busy": rate.busy,
            "latency_ms": 1000 * median(alone),
            "ap": ap,
        }


def _trained(rate: Rate | None) -> Row:
    return dict(zip(("crops_per_second", "training_busy"), rate or (None, None), strict=True))


def _peer_training(trainee: Trainee, seconds: float) -> Row:
    trainee.warm_up()
    meter, crops, end = Meter(), 0, time.perf_counter() + seconds
    while time.perf_counter() < end:
        crops += trainee.step()
    return _trained(meter.stop(crops))


def _setting(options: argparse.Namespace, device: torch.device) -> dict[str, Any]:
    libraries = {name: version(name) for name in ("torch", "torchvision", "lightning")}
    return {
        "hardware": describe(device),
        "versions": {"python": platform.python_version(), "numpy": np.__version__} | libraries,
        "data": str(options.data or "generated"),
        "recipe": Path(options.recipe).name,
        "overrides": dict(options.set),
        "seconds": options.seconds,
    }


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"gpu-check: {error}")
