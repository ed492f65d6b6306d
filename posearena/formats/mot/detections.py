"""A detector's boxes in MOTChallenge's format, as a model takes them."""

from pathlib import Path

import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.mot.rows import read_rows
from posearena.formats.repairs import are_fractions
from posearena.progress import say

_MOST_OUTSIDE = 0.1  # Of the boxes. A detector's own stray over the edge far less often.
_ROUNDING = 0.01  # By which a chance may lie outside 0 to 1.


class Detections:
    """`detections[n]` is the (N, 5) boxes and scores of frame `n`. It and pixels are from 0."""

    def __init__(self, path: Path) -> None:
        self.path, rows = path, read_rows(path)
        sides = rows.boxes[:, 2:] - rows.boxes[:, :2]
        with naming(path):
            if not len(rows):
                raise InputError("holds no boxes, so there is nobody to track")
            rows.refuse((sides < 0).any(axis=1), "has a width or height below 0")
            if are_fractions(rows.boxes.reshape(-1, 2, 2), np.ones((len(rows), 2), bool)):
                raise InputError("every box is a fraction of its picture; give pixels")
        rows = rows[sides.all(axis=1)]
        self._frames = rows.frames - 1
        self._boxes = np.column_stack([rows.boxes - 1, _chances(rows.scores, path)])

    def __getitem__(self, frame: int) -> np.ndarray:
        return self._boxes[slice(*self._frames.searchsorted([frame, frame + 1]))]

    def require_within(self, size: tuple[int, int]) -> None:
        """Refuse the boxes of larger pictures than those of this width and height."""
        outside = (self._boxes[:, :2] + self._boxes[:, 2:4] > 2 * np.array(size)).any(axis=1)
        if outside.sum() > _MOST_OUTSIDE * len(outside):
            raise InputError(
                f"{self.path}: {outside.mean():.0%} of its boxes lie off frames of {size[0]} by "
                f"{size[1]} pixels. Are they another video's, or corners in place of sizes?"
            )

    def remark_on_length(self, count: int) -> None:
        """The video may have been cut short on purpose, so this is no error."""
        if len(self._frames) and (last := self._frames[-1] + 1) > count:
            say(f"{self.path} goes on to frame {last}, but the video ends with frame {count}")


def _chances(scores: np.ndarray, path: Path) -> np.ndarray:
    """(N,) from 0 to 1."""
    if (scores == scores[:1]).all() and not ((scores > 0) & (scores < 1)).any():
        return np.ones(len(scores))  # A filler, such as -1.
    if (abs(scores - scores.clip(0, 1)) <= _ROUNDING).all():
        return scores.clip(0, 1)
    # As those of MOTChallenge's own DPM and ACF detectors are.
    say(f"{path}: its scores go from {scores.min():g} to {scores.max():g}, so are read as log-odds")
    return (1 + np.tanh(scores / 2)) / 2
