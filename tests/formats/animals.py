"""Generated labels of small animals on a grid, and results that are a set distance off."""

import numpy as np

from posearena.metrics import evaluate
from tests.formats.coco_files import save

JOINTS = ("head", "left_fin", "right_fin", "tail")
SHAPE = np.array([[0, 0], [25, 60], [50, 20], [70, 80]])
WIDTH, HEIGHT = 1400, 1300


def labels(bodies=6, pictures=2, shape=SHAPE, joints=JOINTS, seed=0):
    """Each box is the extent of its joints, and each area 0.53 of that."""
    rng, annotations = np.random.default_rng(seed), []
    for image in range(pictures):
        for cell in rng.permutation(100)[:bodies]:
            points = (shape + 120 * np.array(divmod(cell, 10)) + rng.uniform(10, 40, 2)).round(2)
            low, sides = points.min(axis=0), np.ptp(points, axis=0)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": 50 + image,
                    "category_id": 1,
                    "keypoints": np.insert(points, 2, 2, axis=1).ravel().tolist(),
                    "num_keypoints": len(points),
                    "bbox": [*low.tolist(), *sides.tolist()],
                    "area": 0.53 * float(sides.prod()),
                    "iscrowd": 0,
                }
            )
    size = {"width": WIDTH, "height": HEIGHT}
    chain = [[n, n + 1] for n in range(1, len(joints))]
    return {
        "info": {},
        "images": [{"id": 50 + n, "file_name": f"tank{n}.png"} | size for n in range(pictures)],
        "annotations": annotations,
        "categories": [{"id": 1, "name": "fish", "keypoints": list(joints), "skeleton": chain}],
    }


def results(truth, off=0.0):
    """Every body, with each joint `off` pixels to the right."""
    return [
        {
            "image_id": body["image_id"],
            "category_id": body["category_id"],
            "keypoints": (np.reshape(body["keypoints"], (-1, 3)) + np.array([off, 0, -1]))
            .ravel()
            .tolist(),
            "score": 1 - body["id"] / 10_000,
        }
        for body in truth["annotations"]
    ]


def scored(folder, truth, found):
    return evaluate(save(folder / "truth.json", truth), save(folder / "results.json", found))
