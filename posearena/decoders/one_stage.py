"""One-stage decoding: a body for each peak of the cells' scores."""

from dataclasses import dataclass

import numpy as np

from posearena.compiling import compiled, small_if
from posearena.decoders.bottom_up import pose_scores
from posearena.decoders.peaks import CROSS, Peaks, locate, scan
from posearena.decoders.single_person import suppress_poses
from posearena.errors import require_positive
from posearena.structures import Poses, Skeleton
from posearena.structures.cells import Cells, middles

TEMPER = 2.0  # Times a spread, in the product. A map's peak is the better witness.
CELL_SHARE = 0.3  # The power of the cell's score in a joint's. The map's height has the rest.
REACH = 4.0  # Spreads. No confidence makes up for being further from the regressed joint.


@dataclass(frozen=True)
class OneStageDecoder:
    """Moves each regressed joint to where its distribution times the confidence map is highest.

    Args:
        threshold: The lowest score of a cell that gives a pose.
        max_oks: A pose that is more like a better one than this is dropped.
        confidences: Use the maps. Without them they serve training alone, as in RTMO.
        max_people: The most poses in one image. By default there is no limit.
    """

    threshold: float = 0.05
    max_oks: float = 0.5
    confidences: bool = True
    max_people: int | None = None

    def __post_init__(self) -> None:
        require_positive(threshold=self.threshold, max_oks=self.max_oks)
        if self.max_people is not None:
            require_positive(max_people=self.max_people)

    def __call__(
        self, logits: np.ndarray, channels: np.ndarray, stride: int, skeleton: Skeleton
    ) -> Poses:
        """The best first, from (K, H, W) logits of this stride and (C, H', W') `Cells` channels."""
        cells, points, boxes = bodies(channels, self.threshold)
        joints, scores = points[:, None] + cells.offsets, boxes[:, 4:]
        if self.confidences:
            places = (joints - middles(0, stride)) / stride
            spreads = cells.spreads * np.float64(TEMPER / stride)
            peaks = locate(Peaks(*_best_cells(logits, places, spreads)), stride)
            found, heights = (
                peaks.points.reshape(joints.shape),
                peaks.scores.reshape(spreads.shape),
            )
            # Where the map ends, the joint may well lie beyond it.
            joints = np.where(heights[..., None] > 0, found, joints)
            joint_scores = scores**CELL_SHARE * heights.clip(1e-3) ** (1 - CELL_SHARE)
        else:
            joint_scores = scores.repeat(len(skeleton), 1)
        poses = Poses(joints, joint_scores, pose_scores(joint_scores), boxes[:, :4])
        return suppress_poses(poses, skeleton, self.max_oks)[: self.max_people]


def bodies(channels: np.ndarray, threshold: float) -> tuple[Cells, np.ndarray, np.ndarray]:
    """The N peaks of (C, H, W) channels: their cells, (N, 2) middles and (N, 5) scored boxes."""
    places, scores = scan(channels[:1], threshold, None, are_logits=True)
    _, rows, columns = places.T
    cells, points = Cells.of(channels[:, rows, columns].T), middles(places[:, :0:-1])
    centres, halves = points + cells.shifts, cells.sides / 2
    return cells, points, np.column_stack([centres - halves, centres + halves, scores[:, 0]])


@small_if(lambda _, places, spreads: ((2 * REACH * spreads + 2) ** 2).sum() < 2**18)
@compiled
def _best_cells(
    logits: np.ndarray, places: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The fields of N * K `Peaks`, for (N, K, 2) places and (N, K) spreads in cells.

    A joint with no cell within `REACH` has the height 0.
    """
    (count, joints), (_, rows, columns) = spreads.shape, logits.shape
    cells, values = np.zeros((count * joints, 3), np.int64), np.zeros((count * joints, 5))
    for n in range(count * joints):
        body, k = divmod(n, joints)
        u, v, spread = places[body, k, 0], places[body, k, 1], spreads[body, k]
        reach, best = REACH * spread + 1, -np.inf
        if not (-reach < u < columns + reach and -reach < v < rows + reach):
            continue  # Also if one of them is not a number.
        for y in range(int(max(v - reach + 1, 0)), int(min(v + reach + 1, rows))):
            for x in range(int(max(u - reach + 1, 0)), int(min(u + reach + 1, columns))):
                value = logits[k, y, x] - (abs(x - u) + abs(y - v)) / spread
                if value > best:
                    best, cells[n, 1], cells[n, 2] = value, y, x
        if best == -np.inf:
            continue
        # The distribution chooses the cell, but within that it would pull the joint aside.
        for side, (dy, dx) in enumerate(CROSS):
            y, x = cells[n, 1] + dy, cells[n, 2] + dx
            if 0 <= y < rows and 0 <= x < columns:
                height = 1 / (1 + np.exp(-logits[k, y, x]))
                values[n, side] = min(height, values[n, 0]) if side else height
    return cells, values
