"""Tracked poses on a video's frames: a number and a colour for each track."""

import cv2
import numpy as np

from posearena.drawing.skeletons import draw_poses, line_width
from posearena.structures import Poses, Skeleton
from posearena.structures.boxes import extents

# Bright enough for black numbers on them, and far enough apart to outlast a video's compression.
PALETTE = np.array(
    [
        (255, 235, 0), (255, 60, 60), (0, 225, 255), (70, 255, 50), (255, 70, 255), (80, 130, 255),
        (255, 150, 0), (255, 255, 255), (0, 175, 130), (255, 175, 200), (175, 100, 255),
        (160, 165, 40),
    ],
    np.uint8,
)  # fmt: skip
_LAB = cv2.cvtColor(PALETTE[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]
_LIKENESS = np.exp(-np.linalg.norm(_LAB[:, None] - _LAB, axis=2) / 15)
_FONT, _BLACK, _WHITE = cv2.FONT_HERSHEY_SIMPLEX, (0, 0, 0), (255, 255, 255)
_FADING = 0.98  # A frame. A new track should not look like one that has only just ended.
_FORGOTTEN = 0.05


class TrackArtist:
    """Draws one video's frames in turn. `first` is the number that the track of id 0 is shown by.

    A track keeps the colour that it gets at first sight: the least like those of the tracks that
    are in view or just were, and above all of the nearest.
    """

    def __init__(self, skeleton: Skeleton, first: int = 0) -> None:
        self._skeleton, self._first = skeleton, first
        self._colours: dict[int, int] = {}
        self._recent: dict[int, tuple[np.ndarray, float]] = {}  # Each one's place and weight.

    def __call__(self, image: np.ndarray, poses: Poses, caption: str = "") -> np.ndarray:
        """A copy of an (H, W, 3) RGB picture."""
        ids = [] if poses.track_ids is None else poses.track_ids.tolist()
        spans = extents(poses.joints)
        boxes = np.nan_to_num(np.where(np.isnan(spans), poses.scored_boxes[:, :4], spans))
        tops = np.column_stack([boxes[:, ::2].mean(axis=1), boxes[:, 1]])
        colours = self.colours(ids, tops / max(image.shape[:2]))
        canvas = draw_poses(image, poses, self._skeleton, -np.inf, -np.inf, colours)
        if caption:  # At the foot, since numbers gather at the top.
            _label(canvas, caption, 0, np.inf, _WHITE)
        for id, (x, y), colour in zip(ids, tops, colours, strict=True):
            _label(canvas, str(id + self._first), x, y, colour)
        return canvas

    def colours(self, ids: list[int], places: np.ndarray) -> list[tuple[int, ...]]:
        """RGB for the next frame's tracks, at (N, 2) places in units of its longer side."""
        faded = ((id, at, weight * _FADING) for id, (at, weight) in self._recent.items())
        self._recent = {id: (at, weight) for id, at, weight in faded if weight > _FORGOTTEN}
        self._recent |= {id: (at, 1) for id, at in zip(ids, places, strict=True)}
        for id, place in zip(ids, places, strict=True):
            if id not in self._colours:
                clash = np.zeros(len(PALETTE))
                for other, (at, weight) in self._recent.items():
                    if other in self._colours:
                        nearness = weight / (0.05 + np.linalg.norm(at - place))
                        clash += nearness * _LIKENESS[self._colours[other]]
                self._colours[id] = int(clash.argmin())
        return [tuple(PALETTE[self._colours[id]].tolist()) for id in ids]


def _label(canvas: np.ndarray, text: str, x: float, y: float, colour: tuple[int, ...]) -> None:
    """Black on a patch of colour, just above a point if the picture has room."""
    pad = line_width(canvas)
    scale, thickness = pad / 4, (pad + 1) // 2
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, thickness)
    size = np.array([width, height]) + 2 * pad
    corner = np.minimum([x - size[0] / 2, y - size[1] - 3 * pad], canvas.shape[1::-1] - size)
    left, top = corner.clip(0).astype(int).tolist()
    cv2.rectangle(canvas, (left, top, *size.tolist()), colour, cv2.FILLED)
    start = left + pad, top + pad + height
    cv2.putText(canvas, text, start, _FONT, scale, _BLACK, thickness, cv2.LINE_AA)
