"""The same few images under the truth and under each model."""

from collections.abc import Mapping

import numpy as np

from posearena.drawing.skeletons import draw_poses
from posearena.formats.images import read_listed_image
from posearena.structures import Annotations, Poses
from posearena.structures.geometry import Affine

SAMPLES = 4
PANEL = (400, 300)


def gallery(truth: Annotations, poses: Mapping[str, list[Poses]]) -> list[tuple[str, np.ndarray]]:
    """A titled column of (H, W, 3) pictures for the truth, and one for each model.

    The images run from few people to many, and are chosen without a look at any model's results.
    """
    counts = np.bincount(truth.people.image[truth.people.posed], minlength=len(truth))
    by_count = counts.argsort(kind="stable")[(counts == 0).sum() % len(truth) :]
    rows = np.unique((np.linspace(0.3, 0.95, SAMPLES) * len(by_count)).astype(int))
    columns: list[list[np.ndarray]] = [[] for _ in range(1 + len(poses))]
    for row in by_count[rows]:
        image = read_listed_image(truth, row)
        size = np.array(image.shape[1::-1])
        warp = Affine.crop((size - 1) / 2, (PANEL / size).min(), PANEL)
        panel = warp.image(image, PANEL)
        found = [truth.people_in(row).as_poses(), *(each[row] for each in poses.values())]
        for column, people in zip(columns, found, strict=True):
            column.append(draw_poses(panel, warp.poses(people), truth.skeleton))
    return list(zip(["labels", *poses], map(np.vstack, columns), strict=True))
