"""`score_coco`: two files to COCO's ten figures, against hotcoco. pycocotools judges both."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median
from typing import Any

import hotcoco
import numpy as np

from bench.clock import timed
from bench.harness import Measurement, Setting, in_turn
from bench.peers import coco_kit
from bench.simulated import write_guesses, write_merged
from posearena import evaluate

ROUNDS = 7
FIGURES = [kind + part for kind in ("ap", "ar") for part in ("", "50", "75", "_medium", "_large")]
Scorer = Callable[[Path, Path], Any]


def score_coco(setting: Setting) -> dict[str, Measurement]:
    """Generated results for all the labels, half the size of COCO's validation; and real ones."""
    truth, results = setting.scratch / "truth.json", setting.scratch / "results.json"
    write_merged(truth, [setting.split(name).labels for name in ("val", "train")])
    write_guesses(results, truth, *((5, 1) if setting.unseen else ()))
    found = _measured("score_coco", truth, [results], setting.at_most(ROUNDS))
    truth = setting.coco / "results/sample250_truth.json"
    if real := sorted(truth.parent.glob("sample250_model_*.json")):
        found |= _measured("score_coco_real", truth, real, setting.at_most(ROUNDS))
    return found


def _measured(name: str, truth: Path, files: list[Path], rounds: int) -> dict[str, Measurement]:
    """From Python, and as whole commands."""

    def seconds(ours: Scorer, peer: Scorer) -> list[float]:
        def side(score: Scorer) -> Callable[[int], float]:
            return lambda _: timed(lambda: [score(truth, each) for each in files]).seconds

        return [median(s) / len(files) for s in in_turn(range(rounds), side(ours), side(peer))]

    kit, *sides = ([s(truth, each) for each in files] for s in (coco_kit.summary, _ours, _theirs))
    faults = [
        f"the figures differ from pycocotools': {own} and {kit}"
        for own in sides
        if not np.allclose(own, kit, rtol=0, atol=1e-9, equal_nan=True)
    ]
    rest = "a file of results", "AP", (sides[0][0][0], sides[1][0][0]), faults
    return {
        name: Measurement(*seconds(_ours, _theirs), *rest),
        f"{name}_command": Measurement(*seconds(_our_command, _their_command), *rest),
    }


def _ours(truth: Path, results: Path) -> list[float]:
    metrics = evaluate(truth, results).metrics
    return [metrics[name] for name in FIGURES]


def _theirs(truth: Path, results: Path) -> list[float]:
    labels = hotcoco.COCO(str(truth))
    evaluation = hotcoco.COCOeval(labels, labels.load_res(str(results)), "keypoints")
    evaluation.evaluate()
    evaluation.accumulate()
    with redirect_stdout(StringIO()):
        evaluation.summarize()
    return [100 * float(each) if each >= 0 else np.nan for each in evaluation.stats]


def _our_command(truth: Path, results: Path) -> None:
    _run("posearena", "evaluate", truth, results)


def _their_command(truth: Path, results: Path) -> None:
    _run("coco", "eval", "--gt", truth, "--dt", results, "--iou-type", "keypoints")


def _run(script: str, *arguments: Path | str) -> None:
    line = [Path(sys.executable).with_name(script), *arguments]
    subprocess.run(line, check=True, capture_output=True)
