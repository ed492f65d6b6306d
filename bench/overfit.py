"""Check that each full-size recipe learns: at a reduced size, it must overfit a few photographs.

A reduced model keeps its class, its kind of trunk, its losses, and its optimiser and first rate.
Models that are then the same train once.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.harness import ROOT, samples_folder
from bench.linked import write_linked
from posearena import fit
from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats import read_results, read_split, results_name
from posearena.formats.results import read_boxes
from posearena.formats.validation import BOX_RESULTS
from posearena.memory import keep_freed_memory
from posearena.metrics import score, score_boxes
from posearena.networks.trunks import PAPER
from posearena.recipes.reading import read_recipe, runs_of
from posearena.recipes.run import Run
from posearena.settings import plain
from posearena.structures import Annotations
from posearena.training.fingerprints import digest

FULL_SIZE = (
    *("gpn-mpii", "gpn-coco", "gpn-pascal", "gpn-waf", "nie-2017"),
    *("paf-coco", "mspaf-coco", "mspaf-curriculum", "jin-2017"),
    *("mask-rcnn-r50-coco", "mask-rcnn-r101-coco", "prm-coco"),
    *("compare-coco", "compare-mpii", "compare-posetrack"),
)
PICTURES, SIDE = 4, 96
STEPS = 200, 600, 1800  # A low rate needs more.
LEAST_AP50 = 90

# The most that a model may have of each.
_LIMITS = {"stacks": 2, "stages": 2, "layers": 2, "blocks": 1, "keypoint_regions": 4}
_LIMITS |= {"proposals": 32, "box_regions": 16, "box_width": 256, "keypoint_width": 64}
_DATA = {
    "input_size": SIDE,
    "crop_size": SIDE,
    "batch_size": PICTURES,
    "workers": 0,
    "curve_images": 1,
    "augmentation": {"zoom": [1, 1], "degrees": 0, "shift": 0.05, "mirror": False, "colour": 0},
}


class Outcome(NamedTuple):
    """Scores are on the training pictures: of the poses, or of a detector's boxes."""

    run: Run
    folder: Path
    steps: int
    ap50: float
    ap: float

    @property
    def learnt(self) -> bool:
        return self.ap50 >= LEAST_AP50

    def __str__(self) -> str:
        optimizer = self.run.optimizer
        cells = f"{optimizer.name}, {optimizer.learning_rate:g}", self.steps, self.ap50, self.ap
        return "{} | {} | {:.0f} | {:.0f}".format(*cells)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.overfit", description=__doc__)
    parser.add_argument("recipes", nargs="*", choices=FULL_SIZE, help="all by default")
    parser.add_argument("--steps", nargs="+", type=int, default=STEPS, help="budgets, in turn")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs", help="holds overfit/")
    options = parser.parse_args()
    keep_freed_memory()
    check = Check(samples_folder() / "coco", options.runs / "overfit", options.steps)
    found = {
        f"`{recipe}` | {name}": outcome
        for recipe in options.recipes or FULL_SIZE
        for name, outcome in check.outcomes(recipe).items()
    }
    print("| Recipe | Model | Optimiser | Steps | AP50 | AP |\n|---|---|---|--:|--:|--:|")
    print("\n".join(f"| {name} | {outcome} |" for name, outcome in found.items()))
    if not all(outcome.learnt for outcome in found.values()):
        sys.exit(f"bench: some models stay under {LEAST_AP50} AP50 on their own pictures")


class Check:
    """Reduced models, each in a folder of `out` that is named by its settings."""

    def __init__(self, coco: Path, out: Path, budgets: Sequence[int]) -> None:
        self.out, self.budgets = out, budgets
        labels = read_split(coco, "train")
        # Fine-tuning has to learn pictures that its starting weights have not seen.
        for name, rows in zip(("first", "tuning"), easiest(labels).reshape(-1, 2).T, strict=True):
            write_linked(out / "data" / name, *[labels.subset(np.sort(rows))] * 2)

    def outcomes(self, recipe: str) -> dict[str, Outcome]:
        """Each model's, under the first budget that is enough, or else the last."""
        content, start, found = read_recipe(recipe), {}, {}
        if base := content.get("fine_tunes"):
            start["init"] = str(self.outcomes(base)[base].folder)
        for name, run in runs_of(recipe, content, start).items():
            for steps in self.budgets:
                found[name] = self._trained(run, steps)
                if found[name].learnt:
                    break
        return found

    def _trained(self, run: Run, steps: int) -> Outcome:
        small, data = reduced(run, steps), self.out / "data" / ("tuning" if run.init else "first")
        kind = run.model.class_path.rpartition(".")[2].lower()
        folder = self.out / f"{kind}-{digest([repr(small).encode()])}"
        write_json(recipe := folder.with_suffix(".json"), small, 1)
        fit(recipe, folder, data)
        truth = read_split(data, "val")
        if (boxes := folder / BOX_RESULTS).exists():
            metrics = score_boxes(truth, read_boxes(boxes, truth)).metrics
        else:
            metrics = score(truth, read_results(folder / results_name(truth), truth)).metrics
        return Outcome(run, folder, steps, metrics["ap50"], metrics["ap"])


def easiest(labels: Annotations) -> np.ndarray:
    """The rows of the pictures of two whole people, in which the smaller one is largest."""

    def size(row: int) -> float:
        people = labels.people_in(row)
        if len(people) != 2 or (people.visibility > 0).mean(axis=1).min() < 0.8:
            return 0
        return float(np.sqrt(people.areas.min()) / labels.images.sizes[row].max())

    return np.argsort([-size(row) for row in range(len(labels))], kind="stable")[: 2 * PICTURES]


def reduced(run: Run, steps: int) -> dict[str, Any]:
    """A recipe."""
    arguments = _limited(run.model.init_args)
    if "size" in arguments:
        arguments["size"] = [64, 64]
    if heads := arguments.get("heads"):
        # The coarsest levels would be a cell or two wide.
        anchors = {"proposal_strides": [8, 16], "anchor_size": 4}
        arguments["heads"] = _limited(heads) | anchors
    # With random weights for VGG, this needs no download beyond ResNet-18.
    own = run.trunk.name == PAPER
    # A share of so few steps would be no warm-up at all.
    optimizer = replace(run.curriculum[0].optimizer, warm_up=0.1, decay=0.3, drops=())
    return {
        "model": {"class_path": run.model.class_path, "init_args": arguments},
        "trunk": {"name": PAPER if own else "resnet18.a1_in1k", "width": 64, "pretrained": not own},
        "data": _DATA,
        "optimizer": plain(optimizer),
        "budget": {"steps": steps},
        "testing": {"mirror": False},
        "init": run.init,
    }


def _limited(settings: dict[str, Any]) -> dict[str, Any]:
    return {k: min(value, _LIMITS[k]) if k in _LIMITS else value for k, value in settings.items()}


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"bench: {error}")
