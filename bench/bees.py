"""`train_bees`: how long `fit auto` trains to reach the AP that sleap-nn has in ten minutes.

Finished runs and trials are kept under `runs/bench/train_bees`. Delete one to have it run again.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from bench.harness import Measurement, Setting, Split
from bench.peers.coco_kit import average_precision
from bench.peers.environments import PINS, interpreter, remote
from bench.training import Race, Score, effort, finite, remembered
from posearena import fit, predict
from posearena.files import write_json

# sleap-nn's pipelines, each with the scale at which it looks for joints.
CANDIDATES = ("bottom-up", 0.25), ("bottom-up", 0.375), ("top-down", 0.25), ("top-down", 0.375)
TRIAL = 0.15  # Each one's share of the peer's minutes, which it does not pay for.
HELD_OUT = 6  # One training picture in so many scores the trials.


def train_bees(setting: Setting) -> dict[str, Measurement]:
    """We are given a budget and no other setting. The peer's trials use training pictures."""
    bees = replace(setting, coco=setting.coco.with_name("bees"))
    if setting.unseen or not bees.coco.exists():
        print(f"train_bees needs {bees.coco}, and has no other inputs", file=sys.stderr)
        return {}
    race, splits = Race("train_bees", bees), (bees.split("train"), bees.split("val"))
    sliced = hold_out(bees.split("train"), setting.scratch)
    named = {f"{pipeline}-at-{scale:g}": (pipeline, scale) for pipeline, scale in CANDIDATES}
    trainer = "bench.peers.sleap_training:Trainer", setting.scratch
    with remote(interpreter("sleap-nn"), *trainer) as call:
        minutes = round(TRIAL * setting.minutes, 6)
        trials = {
            name: race.scored(f"trial-{name}", partial(_peer, call, *candidate, *sliced), minutes)
            for name, candidate in named.items()
        }
        best = max(trials, key=lambda name: (trials[name]["finite"], trials[name]["ap"]))
        train = partial(_peer, call, *named[best], *splits)
        peer = race.scored(f"sleap-nn-{best}", train, setting.minutes)
    details = {"peer": PINS["sleap-nn"][0], "pipeline": best, "trials": trials}
    return race.against(peer, "auto", partial(_ours, bees), **details)


def hold_out(split: Split, folder: Path) -> tuple[Split, Split]:
    """The pictures that a trial trains on, and those that score it."""
    coco = json.loads(split.labels.read_text())
    held = {image["id"] for image in coco["images"][::HELD_OUT]}

    def part(name: str, ids: set[int]) -> Split:
        images = [image for image in coco["images"] if image["id"] in ids]
        bodies = [body for body in coco["annotations"] if body["image_id"] in ids]
        write_json(folder / name, coco | {"images": images, "annotations": bodies})
        return Split(folder / name, split.images)

    rest = {image["id"] for image in coco["images"]} - held
    return part("rest.json", rest), part("held.json", held)


def _peer(
    call: Callable[..., Any],
    pipeline: str,
    scale: float,
    train: Split,
    scoring: Split,
    minutes: float,
    folder: Path,
) -> Score:
    training = partial(call, "train", pipeline, scale, train, 60 * minutes, folder)
    run = remembered(folder / "run.json", training)
    ap = _judged(scoring, call("predict", folder, scoring))
    return {"ap": ap, "finite": finite(chain(*run["losses"].values()))} | run


def _ours(bees: Setting, minutes: float, folder: Path) -> Score:
    val, results = bees.split("val"), folder / "results.json"
    # The learning curve is outside the budget, and of no use here.
    overrides = {"budget.minutes": minutes, "data.curve_images": 1}
    model = fit("auto", folder, bees.coco, overrides, score=False)
    predict(model, val.labels, results, val.images)
    return {"ap": _judged(val, results)} | effort(folder)


def _judged(split: Split, results: Path) -> float:
    # pycocotools cannot read results without a pose.
    return average_precision(split.labels, results) if json.loads(results.read_text()) else 0.0
