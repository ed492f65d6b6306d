"""`score_coco`: two files to COCO's ten figures, against pycocotools."""

from pathlib import Path
from statistics import median

import numpy as np

from bench.clock import timed
from bench.harness import Measurement, Setting, in_turn
from bench.peers import coco_kit
from bench.simulated import write_guesses, write_merged
from posearena import InputError, evaluate

ROUNDS, OUR_REPEATS = 5, 3
FIGURES = [kind + part for kind in ("ap", "ar") for part in ("", "50", "75", "_medium", "_large")]


def score_coco(setting: Setting) -> dict[str, Measurement]:
    """Generated results for all the labels, half the size of COCO's validation; or real ones."""
    if setting.unseen:
        truth = setting.coco / "results/sample250_truth.json"
        if not (files := sorted(truth.parent.glob("sample250_model_*.json"))):
            raise InputError(f"{truth.parent} has no sample250_model_*.json")
    else:
        truth, files = setting.scratch / "truth.json", [setting.scratch / "results.json"]
        write_merged(truth, [setting.split(name).labels for name in ("val", "train")])
        write_guesses(files[0], truth)

    def ours(results: Path) -> list[float]:
        metrics = evaluate(truth, results).metrics
        return [metrics[name] for name in FIGURES]

    sides = in_turn(
        range(setting.at_most(ROUNDS)),
        lambda _: timed(lambda: [ours(results) for results in files], OUR_REPEATS),
        lambda _: timed(lambda: [coco_kit.summary(truth, results) for results in files]),
    )
    mine, theirs = (np.array(side[-1].output) for side in sides)
    same = np.allclose(mine, theirs, rtol=0, atol=1e-9, equal_nan=True)
    measurement = Measurement(
        *(median(each.seconds for each in side) / len(files) for side in sides),
        unit="a file of results",
        measure="AP",
        quality=(float(mine[0, 0]), float(theirs[0, 0])),
        faults=[] if same else [f"the figures differ: {mine.tolist()} and {theirs.tolist()}"],
        details={"results": "real" if setting.unseen else "generated"},
    )
    return {"score_coco": measurement}
