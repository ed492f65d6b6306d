"""How much training slows down beside busy processes, and what watching for them costs.

    python -m bench.busy OUT --busy 0 1 2

Run it on an idle machine. For each number of busy processes it trains one of the demo's models
twice on generated scenes: as shipped, and with OpenMP's threads left to spin.
"""

import argparse
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import posearena
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.training.folder import RunFolder


def train(data: Path, model: str, seconds: float, spinning: bool) -> str:
    settings = {"budget.minutes": seconds / 60, "data.curve_images": 1}
    settings |= {"trainer.precision": "32-true"}
    left = patch("posearena.commands.fit.sharing_cores", nullcontext) if spinning else nullcontext()
    with TemporaryDirectory(dir=data.parent) as out, left:
        posearena.fit("demo", out, data, settings, model, score=False)
        record = RunFolder(Path(out)).read()
    rate = (record.steps - 1) / record.train_seconds
    return f"{rate:.2f} steps a second, with {record.cpu_share:.0%} of its processor time"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--busy", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--model", default="mask-rcnn")
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    if not (data := options.out / "scenes").exists():
        generate(data, "coco", Scenes(train=16, val=1))
    for count in options.busy:
        with ExitStack() as stack:
            for _ in range(count):
                busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
                stack.callback(busy.kill)
            for name, spinning in ("as shipped", False), ("spinning", True):
                speed = train(data, options.model, options.seconds, spinning)
                print(f"{count} busy, {name}: {speed}", flush=True)


if __name__ == "__main__":
    main()
