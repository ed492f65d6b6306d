"""`train_to_ap`: how long `top-down-resnet` trains to reach the AP that MMPose has in ten minutes.

Finished runs are kept under `runs/bench/train_to_ap`. Delete one to have it trained again.
"""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.harness import Measurement, Setting
from bench.peers.coco_kit import average_precision
from bench.peers.environments import PINS, interpreter, remote
from posearena import fit, predict
from posearena.files import write_json

LADDER = 0.05, 0.1, 0.2, 0.25, 0.4, 0.7, 1  # Our budgets, as shares of the peer's.
MIN_BOX_SCORE = 0.5
MIN_AP_A_MINUTE = 0.5  # A peer that learns less is broken, and would be too easy to match.

Score = dict[str, Any]
Train = Callable[[float, Path], Score]  # Trains for so many minutes, into this folder.


def train_to_ap(setting: Setting) -> dict[str, Measurement]:
    """Each budget is a whole run, with its own schedule. Both sides mirror, on the same boxes."""
    if setting.unseen:
        print("train_to_ap needs both splits, and so has no other inputs", file=sys.stderr)
        return {}
    boxes = setting.scratch / "boxes.json"
    detected = json.loads((setting.coco / "results/val_person_boxes.json").read_text())
    write_json(boxes, [box for box in detected if box["score"] > MIN_BOX_SCORE])
    race = Race("train_to_ap", setting)
    peer = race.scored("mmpose", partial(_peer, setting, boxes), setting.minutes)
    ours = partial(_ours, setting, boxes)
    return race.against(peer, "top-down-resnet", ours, peer=PINS["mmpose"][0])


@dataclass(frozen=True)
class Race:
    """A row that times our training to a peer's AP, and keeps each run that it finishes."""

    row: str
    setting: Setting

    def scored(self, name: str, train: Train, minutes: float) -> Score:
        home = self.setting.runs / f"bench/{self.row}/{len(os.sched_getaffinity(0))}-core"
        folder = home / f"{name}-{minutes:g}-minutes"
        score = remembered(folder / "score.json", partial(train, minutes, folder))
        print(f"{folder.name}: {score['ap']:.1f} AP", file=sys.stderr, flush=True)
        return score | {"minutes": minutes}

    def against(
        self, goal: Score, name: str, train: Train, **details: Any
    ) -> dict[str, Measurement]:
        """Climb our budgets until one scores as much as the peer's run, `goal`."""
        minutes, rungs, faults = self.setting.minutes, [], []
        for share in LADDER:
            rungs.append(self.scored(name, train, round(share * minutes, 6)))
            if rungs[-1]["ap"] >= goal["ap"]:
                break
        else:
            faults.append(f"no budget of ours reached the peer's {goal['ap']:.1f} AP")
        # pycocotools counts a joint that is NaN as a match.
        if goal["ap"] < MIN_AP_A_MINUTE * minutes or not goal["finite"]:
            faults.append(f"the peer did not learn: {goal['ap']:.1f} AP, losses {goal['losses']}")
        measurement = Measurement(
            rungs[-1]["train_seconds"],
            60 * minutes,
            unit="training",
            measure="AP",
            quality=(rungs[-1]["ap"], goal["ap"]),
            faults=faults,
            details={"ladder": rungs, **details, "peer_run": goal},
        )
        return {self.row: measurement}


def remembered(path: Path, compute: Callable[[], Score]) -> Score:
    if not path.exists():
        write_json(path, compute(), 2)
    return json.loads(path.read_text())


def finite(losses: Iterable[float | None]) -> bool:
    return all(loss is not None and math.isfinite(loss) for loss in losses)


def effort(folder: Path) -> Score:
    """What a run of ours took, by its own clock."""
    run = json.loads((folder / "run.json").read_text())
    return {key: run[key] for key in ("samples", "train_seconds")}


def _peer(setting: Setting, boxes: Path, minutes: float, folder: Path) -> Score:
    checkpoint, val = folder / "model.pt", setting.split("val")
    trainer = "bench.peers.mmpose_training:Trainer", setting.scratch
    with remote(interpreter("mmpose"), *trainer) as call:
        train = partial(call, "train", setting.split("train"), 60 * minutes, checkpoint)
        run = remembered(folder / "run.json", train)
        results = call("predict", checkpoint, val, boxes)
    return {"ap": average_precision(val.labels, results), "finite": finite(run["losses"])} | run


def _ours(setting: Setting, boxes: Path, minutes: float, folder: Path) -> Score:
    val, results = setting.split("val"), folder / "results.json"
    # The learning curve is outside the budget, and of no use here.
    overrides = {"budget.minutes": minutes, "data.curve_images": 4}
    model = fit("top-down-resnet", folder, setting.coco, overrides)
    predict(model, val.labels, results, val.images, boxes, mirror=True)
    return {"ap": average_precision(val.labels, results)} | effort(folder)
