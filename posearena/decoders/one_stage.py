"""One-stage decoding: a body for each peak of the cells' scores."""

from dataclasses import dataclass

import numpy as np

from posearena.compiling import compiled
from posearena.decoders.bottom_up import pose_scores
from posearena.decoders.peaks import CROSS, Peaks, locate, scan
from posearena.decoders.single_person import suppress_poses
from posearena.errors import require_positive
from posearena.structures import Poses, Skeleton
from posearena.structures.cells import Cells, middles
from posearena.structures.maps import Maps

TEMPER = 2.0  # Times a spread, in the product. A map's peak is the better witness.
CELL_SHARE = 0.3  # The power of the cell's score in a joint's. The map's height has the rest.
VOTE_LEEWAY = 0.1  # In longer sides of a box: the scale of a vote's error.
REACH = 4.0  # Spreads. No confidence makes up for being further from the regressed joint.


@dataclass(frozen=True)
class OneStageDecoder:
    """Moves each regressed joint to where its distribution times the confidence map is highest.

    Args:
        threshold: The lowest score of a cell that gives a pose.
        max_oks: A pose that is more like a better one than this is dropped.
        confidences: Use the maps. Without them they serve training alone, as in RTMO.
    """

    threshold: float = 0.05
    max_oks: float = 0.5
    confidences: bool = True

    def __post_init__(self) -> None:
        require_positive(threshold=self.threshold, max_oks=self.max_oks)

    def __call__(self, maps: Maps, channels: np.ndarray, stride: int, skeleton: Skeleton) -> Poses:
        """The best first, from logits and votes of this stride and (C, H, W) `Cells` channels."""
        cells, points, boxes = bodies(channels, self.threshold)
        joints, scores = points[:, None] + cells.offsets, boxes[:, 4:]
        if self.confidences:
            # In cells, each joint's mean and its spread; then the same of its vote.
            places = np.column_stack(
                [points + cells.shifts, VOTE_LEEWAY * cells.sides.max(1) + stride]
            )
            priors = np.dstack([joints, TEMPER * cells.spreads])
            first = np.array([1, 1, 0]) * middles(0, stride)
            aims = (priors - first) / stride, (places - first) / stride
            peaks = locate(Peaks(*_products(*maps, *aims, stride)), stride)
            found, heights = (
                peaks.points.reshape(joints.shape),
                peaks.scores.reshape(priors.shape[:2]),
            )
            # Where the map ends, the joint may well lie beyond it.
            joints = np.where(heights[..., None] > 0, found, joints)
            joint_scores = scores**CELL_SHARE * heights.clip(1e-3) ** (1 - CELL_SHARE)
        else:
            joint_scores = scores.repeat(len(skeleton), 1)
        poses = Poses(joints, joint_scores, pose_scores(joint_scores), boxes[:, :4])
        return suppress_poses(poses, skeleton, self.max_oks)


def bodies(channels: np.ndarray, threshold: float) -> tuple[Cells, np.ndarray, np.ndarray]:
    """The N peaks of (C, H, W) channels: their cells, (N, 2) middles and (N, 5) scored boxes."""
    places, scores = scan(channels[:1], threshold, None, are_logits=True)
    _, rows, columns = places.T
    cells, points = Cells.of(channels[:, rows, columns].T), middles(places[:, :0:-1])
    centres, halves = points + cells.shifts, cells.sides / 2
    return cells, points, np.column_stack([centres - halves, centres + halves, scores[:, 0]])


@compiled
def _products(
    logits: np.ndarray, votes: np.ndarray, priors: np.ndarray, centres: np.ndarray, stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """The fields of N * K `Peaks`. A joint with no cell within `REACH` has the height 0.

    Args:
        priors: (N, K, 3) each joint's x, y and spread, in cells.
        centres: (N, 3) the same of where its vote should point.
    """
    (count, joints, _), (_, rows, columns) = priors.shape, logits.shape
    cells, values = np.zeros((count * joints, 3), np.int64), np.zeros((count * joints, 5))
    for n in range(count * joints):
        body, k = divmod(n, joints)
        prior, centre = priors[body, k], centres[body]
        u, v, spread = prior[0], prior[1], prior[2]
        reach, best = REACH * spread + 1, -np.inf
        if not (-reach < u < columns + reach and -reach < v < rows + reach):
            continue  # Also if one of them is not a number.
        for y in range(int(max(v - reach + 1, 0)), int(min(v + reach + 1, rows))):
            for x in range(int(max(u - reach + 1, 0)), int(min(u + reach + 1, columns))):
                if logits[k, y, x] > best:
                    value = logits[k, y, x] - _penalty(votes, k, y, x, prior, centre, stride)
                    if value > best:
                        best, cells[n, 1], cells[n, 2] = value, y, x
        if best == -np.inf:
            continue
        # The priors choose the cell, but within it they would pull the joint aside.
        for side, (dy, dx) in enumerate(CROSS):
            y, x = cells[n, 1] + dy, cells[n, 2] + dx
            if 0 <= y < rows and 0 <= x < columns:
                height = 1 / (1 + np.exp(-logits[k, y, x]))
                values[n, side] = min(height, values[n, 0]) if side else height
    return cells, values


@compiled
def _penalty(
    votes: np.ndarray, k: int, y: int, x: int, prior: np.ndarray, centre: np.ndarray, stride: int
) -> float:
    """What two Laplace distributions take from the logit of joint `k` in this cell."""
    across, down = x + votes[2 * k, y, x] / stride, y + votes[2 * k + 1, y, x] / stride
    miss = abs(across - centre[0]) + abs(down - centre[1])
    return miss / centre[2] + (abs(x - prior[0]) + abs(y - prior[1])) / prior[2]
