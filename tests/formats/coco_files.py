"""Seeded COCO files as plain dicts, and pycocotools as the judge of them."""

import contextlib
import copy
import io
import json

import numpy as np
from pycocotools.coco import COCO as Reference
from pycocotools.cocoeval import COCOeval

from posearena.structures import COCO

KEYS = "ap ap50 ap75 ap_medium ap_large ar ar50 ar75 ar_medium ar_large".split()  # noqa: SIM905
WIDTH, HEIGHT = 480, 360


def random_truth(seed=0, images=8, joints=COCO.joints, most=5):
    """People who overlap, of every size, among crowds and people with no joints."""
    rng = np.random.default_rng(seed)
    ids = (rng.permutation(images) * 7 + 3).tolist()
    annotations = []
    for image in rng.choice(ids, rng.integers(2 * images, most * images + 1)).tolist():
        sides = rng.choice([20, 32, 64, 96, 150], 2)
        corner = rng.integers(0, 40, 2) + 150 * rng.integers(0, 2, 2)
        crowd = rng.random() < 0.1
        flags = rng.choice([0, 1, 2], len(joints)) * (rng.random() > 0.15) * (not crowd)
        points = (corner + rng.random((len(joints), 2)) * sides).round() * (flags > 0)[:, None]
        annotations.append(
            {
                "id": len(annotations) + 1,
                "image_id": image,
                "category_id": 1,
                "keypoints": np.column_stack([points, flags]).ravel().tolist(),
                "num_keypoints": int(np.count_nonzero(flags)),
                "bbox": [*corner.tolist(), *sides.tolist()],
                "area": int(sides.prod()),
                "iscrowd": int(crowd),
                "segmentation": {"counts": [1, 2], "size": [3, 1]} if crowd else [[1, 2, 3, 4]],
            }
        )
    chain = [[n, n + 1] for n in range(1, len(joints))]
    return {
        "info": {},
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": WIDTH, "height": HEIGHT} for n in ids
        ],
        "annotations": annotations,
        "categories": [{"id": 1, "name": "person", "keypoints": list(joints), "skeleton": chain}],
    }


def random_results(truth, seed=0, copies=3):
    """Noisy copies of everyone, with many equal scores and some joints at the origin."""
    rng = np.random.default_rng([seed, 1])
    results = []
    for person in truth["annotations"]:
        for _ in range(rng.integers(0, copies + 1)):
            triples = np.reshape(person["keypoints"], (-1, 3)).astype(float)
            triples[triples[:, 2] == 0, :2] = person["bbox"][:2]
            noise = rng.choice([0, 0.02, 0.05, 0.1, 0.6]) * person["area"] ** 0.5
            triples[:, :2] += rng.normal(0, noise, (len(triples), 2))
            triples[rng.random(len(triples)) < 0.05] = 0
            results.append(
                {
                    "image_id": person["image_id"],
                    "category_id": 1,
                    "keypoints": triples.ravel().tolist(),
                    "score": int(rng.integers(1, 10)) / 10,
                }
            )
    return [results[n] for n in rng.permutation(len(results))]


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def reference_scores(truth, results, sigmas=None, images=None):
    """pycocotools' ten figures in percent, with NaN for its -1."""
    with contextlib.redirect_stdout(io.StringIO()):
        labelled = Reference()
        labelled.dataset = copy.deepcopy(truth)
        labelled.createIndex()
        evaluation = COCOeval(labelled, labelled.loadRes(copy.deepcopy(results)), "keypoints")
        if sigmas is not None:
            evaluation.params.kpt_oks_sigmas = np.array(sigmas)
        if images is not None:
            evaluation.params.imgIds = images
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    figures = np.where(evaluation.stats < 0, np.nan, 100 * evaluation.stats)
    return dict(zip(KEYS, figures.tolist(), strict=True))
