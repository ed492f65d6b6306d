"""Box AP and box result files, against pycocotools."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO as Reference
from pycocotools.cocoeval import COCOeval

from posearena.errors import InputError
from posearena.formats import read_annotations
from posearena.formats.results import read_boxes, write_boxes
from posearena.metrics import evaluate
from tests.formats.coco_files import random_truth, save

# Where pycocotools lists each figure.
PLACES = {"ap": 0, "ap50": 1, "ap75": 2, "ap_small": 3, "ap_medium": 4, "ap_large": 5, "ar": 8}
PLACES |= {"ar_small": 9, "ar_medium": 10, "ar_large": 11}


def assert_official(metrics, truth_path, boxes_path):
    labelled = Reference(truth_path)
    evaluation = COCOeval(labelled, labelled.loadRes(str(boxes_path)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    expected = np.where(evaluation.stats < 0, np.nan, 100 * evaluation.stats)[[*PLACES.values()]]
    assert [metrics[key] for key in PLACES] == pytest.approx(expected, abs=1e-9, nan_ok=True)


def random_detections(truth, seed, copies):
    """Noisy copies and parts of everyone, with many equal scores."""
    rng = np.random.default_rng(seed)
    return [
        {
            "image_id": person["image_id"],
            "category_id": 1,
            "bbox": (person["bbox"] + rng.choice([0, 1, 3]) * rng.integers(-5, 6, 4)).tolist(),
            "score": int(rng.integers(1, 10)) / 10,
        }
        for person in truth["annotations"]
        for _ in range(rng.integers(1, copies))
    ]


@pytest.mark.parametrize("seed", range(12))
def test_random_files_with_ties_crowds_and_over_a_hundred_boxes(tmp_path, seed):
    truth = random_truth(seed, images=1 + seed % 4, most=12)
    boxes = random_detections(truth, seed, copies=40 if seed % 2 else 3)
    paths = save(tmp_path / "truth.json", truth), save(tmp_path / "boxes.json", boxes)
    assert_official(evaluate(*paths, "boxes").metrics, *paths)


def test_a_real_detectors_boxes(samples, cli):
    truth = samples / "coco" / "annotations" / "person_keypoints_val.json"
    boxes = samples / "coco" / "results" / "val_person_boxes.json"
    printed = json.loads(cli("evaluate", truth, boxes, "--protocol", "boxes", "--json").stdout)
    assert printed["protocol"] == "boxes"
    assert_official(printed["metrics"], truth, boxes)


def test_written_boxes_are_the_ones_that_were_read(tmp_path):
    labels = random_truth()
    boxes = random_detections(labels, 0, copies=3)
    paths = save(tmp_path / "truth.json", labels), save(tmp_path / "boxes.json", boxes)
    truth = read_annotations(paths[0])
    write_boxes(tmp_path / "again.json", truth, read_boxes(paths[1], truth))
    again = json.loads((tmp_path / "again.json").read_text())
    assert len(again) == len(boxes) and all(box in boxes for box in again)
    with pytest.raises(InputError, match="--protocol boxes"):
        evaluate(*paths)
    assert evaluate(paths[0], save(tmp_path / "none.json", []), "boxes").metrics["ap"] == 0
