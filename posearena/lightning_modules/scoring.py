"""Every protocol's scorer as a torchmetric."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from posearena.metrics import score
from posearena.metrics.boxes import score_boxes
from posearena.structures import Annotations, Poses


class PoseScore(Metric):
    """`posearena.metrics.score`, gathered over batches and ranks.

    Each image counts once, however often a padding sampler repeats it. An image that was never
    given counts as one in which nobody was found.
    """

    full_state_update = False
    higher_is_better = True
    records: list[Tensor]

    def __init__(self, truth: Annotations, protocol: str | None = None) -> None:
        super().__init__()
        self.truth, self.protocol = truth, protocol
        self.add_state("records", [], dist_reduce_fx="cat")
        self.reset()

    def reset(self) -> None:
        super().reset()
        # A rank that sees no image must still bring a tensor of the right type to the gathering.
        self.records = [torch.zeros(0, dtype=torch.float64, device=self.device)]

    def update(self, rows: Sequence[int], poses: Sequence[Poses]) -> None:
        """Add the poses, on the truth's skeleton, of these rows of `truth.images`."""
        for row, found in zip(rows, poses, strict=True):
            tracks = np.full(len(found), np.nan) if found.track_ids is None else found.track_ids
            fields = found.joints, found.joint_scores, found.scores, tracks
            record = np.concatenate([[row, len(found)], *map(np.ravel, fields)], dtype=float)
            self.records.append(torch.from_numpy(record).to(self.device))

    def compute(self) -> dict[str, Tensor]:
        """The protocol's `metrics`, in percent."""
        joints, rest = len(self.truth.skeleton), dim_zero_cat(self.records).cpu().numpy()
        poses = [Poses.empty(joints)] * len(self.truth)
        while len(rest):
            row, count, rest, fields = int(rest[0]), int(rest[1]), rest[2:], []
            for shape in (count, joints, 2), (count, joints), (count,), (count,):
                values, rest = np.split(rest, [math.prod(shape)])
                fields.append(values.reshape(shape))
            tracks = None if np.isnan(fields[3]).any() else fields[3].astype(np.int64)
            poses[row] = Poses(fields[0], fields[1], fields[2], track_ids=tracks)
        metrics = score(self.truth, poses, self.protocol).metrics
        return {name: torch.tensor(value, dtype=torch.float64) for name, value in metrics.items()}


class BoxScore(Metric):
    """Box AP, gathered over batches and ranks. An image that is given twice counts once."""

    full_state_update = False
    higher_is_better = True
    records: list[Tensor]

    def __init__(self, truth: Annotations) -> None:
        super().__init__()
        self.truth = truth
        self.add_state("records", [], dist_reduce_fx="cat")

    def update(self, rows: Sequence[int], poses: Sequence[Poses]) -> None:
        """Add the people, with their boxes, of these rows of `truth.images`."""
        for row, found in zip(rows, poses, strict=True):
            places = np.full(len(found), row), np.arange(len(found))
            record = np.column_stack([*places, found.scored_boxes])
            self.records.append(torch.from_numpy(record).to(self.device))

    def compute(self) -> dict[str, Tensor]:
        records = dim_zero_cat(self.records).cpu().numpy()
        records = records[np.unique(records[:, :2], axis=0, return_index=True)[1]]
        boxes = [records[records[:, 0] == row, 2:] for row in range(len(self.truth))]
        metrics = score_boxes(self.truth, boxes).metrics
        return {name: torch.tensor(value, dtype=torch.float64) for name, value in metrics.items()}
