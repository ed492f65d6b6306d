"""pycocotools: the judge of every row's poses and scores."""

from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from math import nan
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def summary(truth: Path, results: Path) -> list[float]:
    """The ten figures that the kit prints, in percent. One that has no people to score is NaN."""
    evaluation = _evaluated(truth, results)
    with redirect_stdout(StringIO()):
        evaluation.summarize()
    return [100 * figure if figure >= 0 else nan for figure in evaluation.stats.tolist()]


def average_precision(
    truth: Path, results: Path, images: Sequence[int] | None = None, max_people: int = 20
) -> float:
    """In percent, over the images with these ids, counting `max_people` poses in each."""
    changes = {"maxDets": [max_people]} | ({} if images is None else {"imgIds": list(images)})
    return 100 * float(_evaluated(truth, results, **changes).eval["precision"][:, :, 0, 0].mean())


def _evaluated(truth: Path, results: Path, **parameters: object) -> COCOeval:
    with redirect_stdout(StringIO()):
        labels = COCO(truth)
        evaluation = COCOeval(labels, labels.loadRes(str(results)), "keypoints")
        if sigmas := labels.dataset["categories"][0].get("sigmas"):
            evaluation.params.kpt_oks_sigmas = np.array(sigmas)  # The kit knows only people's.
        vars(evaluation.params).update(parameters)
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation
