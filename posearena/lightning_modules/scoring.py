"""Every protocol's scorer as a torchmetric."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from posearena.metrics import protocol_named, score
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
        self.truth, self.protocol = truth, protocol or truth.protocol
        self._uses_joints = protocol_named(self.protocol).uses_joints
        self.add_state("records", [], dist_reduce_fx="cat")
        self.reset()

    def reset(self) -> None:
        super().reset()
        # A rank that sees no image must still bring a tensor of the right type to the gathering.
        self.records = [torch.zeros(0, dtype=torch.float64, device=self.device)]

    def update(self, rows: Sequence[int], poses: Sequence[Poses]) -> None:
        """Add the poses, on the truth's skeleton, of these rows of `truth.images`."""
        for row, found in zip(rows, poses, strict=True):
            table = self._to_table(found)
            record = np.concatenate([[row], table.shape, table.ravel()], dtype=float)
            self.records.append(torch.from_numpy(record).to(self.device))

    def compute(self) -> dict[str, Tensor]:
        """The protocol's `metrics`, in percent."""
        poses = [Poses.empty(len(self.truth.skeleton))] * len(self.truth)
        rest = dim_zero_cat(self.records).cpu().numpy()
        while len(rest):
            row, count, width = rest[:3].astype(int)
            table, rest = np.split(rest[3:], [count * width])
            poses[row] = self._to_poses(table.reshape(count, width))
        metrics = score(self.truth, poses, self.protocol).metrics
        return {name: torch.tensor(value, dtype=torch.float64) for name, value in metrics.items()}

    def _to_table(self, found: Poses) -> np.ndarray:
        """A row for each pose, of what the protocol reads."""
        if not self._uses_joints:
            return found.scored_boxes
        tracks = np.full(len(found), np.nan) if found.track_ids is None else found.track_ids
        return np.column_stack(
            [*found.joints.transpose(2, 0, 1), found.joint_scores, found.scores, tracks]
        )

    def _to_poses(self, table: np.ndarray) -> Poses:
        if not self._uses_joints:
            return Poses.of_boxes(table, 1)
        (x, y, joint_scores), (scores, tracks) = np.hsplit(table[:, :-2], 3), table[:, -2:].T
        ids = None if np.isnan(tracks).any() else tracks.astype(np.int64)
        return Poses(np.dstack([x, y]), joint_scores, scores, track_ids=ids)
