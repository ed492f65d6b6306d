"""The square of its picture in which a failure is shown."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from posearena.errors import InputError
from posearena.formats.listed import read_listed_reduced
from posearena.reporting.gallery import has_picture, jpeg
from posearena.structures import Annotations
from posearena.structures.geometry import Affine

UNITS = 1000  # Across a window, in the page's drawings.
MOST_PIXELS, QUALITY = 256, 72
SMALLEST = 32  # Pixels. A body of one joint has no size of its own.
MARGIN = 1.45  # A window's side, as a multiple of what it is to hold.
STRAY = 0.35  # Of a body's size: how far a window grows to take in a misplaced joint.


class Window(NamedTuple):
    """A square in a row of the truth's images. `centre` and `side` are in pixels."""

    image: int
    centre: np.ndarray
    side: float

    @classmethod
    def around(cls, image: int, body: np.ndarray, poses: np.ndarray, least: float) -> Self:
        """It holds (K, 2) joints of at `least` this size, and what is near of (P, K, 2) others."""
        low, high = np.fmin.reduce(body), np.fmax.reduce(body)
        size = max((high - low).max(), least, SMALLEST / MARGIN)
        points = np.vstack([body, *poses]).clip(low - STRAY * size, high + STRAY * size)
        low, high = np.fmin.reduce(points), np.fmax.reduce(points)
        side = max(MARGIN * size, 1.2 * (high - low).max())
        return cls(image, np.nan_to_num((low + high) / 2), float(np.fmax(side, SMALLEST)))

    def placed(self, joints: np.ndarray) -> np.ndarray:
        """(..., 2) pixels, in `UNITS` from its top left corner."""
        return ((joints - self.centre) / self.side + 0.5) * UNITS

    @property
    def pixels(self) -> int:
        """The side of its crop, which is never enlarged: the browser does that."""
        return min(MOST_PIXELS, round(self.side))


def crops(truth: Annotations, windows: Sequence[Window]) -> list[bytes | None]:
    """A JPEG file for each, or None if its picture is absent or cannot be read."""
    files: list[bytes | None] = [None] * len(windows)
    by_image: dict[int, dict[int, Window]] = defaultdict(dict)
    for number, window in enumerate(windows):
        by_image[window.image][number] = window
    for row, own in sorted(by_image.items()):  # In order, since a video is slow to go back in.
        if not has_picture(truth, row):
            continue
        zoom = max(window.pixels / window.side for window in own.values())
        with suppress(InputError):
            picture = read_listed_reduced(
                truth, row, zoom * truth.images.sizes[row].max() or np.inf
            )
            for number, window in own.items():
                size = window.pixels, window.pixels
                warp = Affine.crop(window.centre, window.pixels / window.side, size)
                files[number] = jpeg(warp.image(picture.pixels, size, picture.factor), QUALITY)
    return files
