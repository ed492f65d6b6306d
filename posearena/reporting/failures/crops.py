"""The square of its picture in which a failure is shown."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from posearena.errors import InputError
from posearena.formats.images import Reduced
from posearena.formats.listed import read_listed_reduced
from posearena.prefetch import loaded
from posearena.reporting.gallery import has_picture, jpeg
from posearena.structures import Annotations
from posearena.structures.geometry import Affine

UNITS = 1000  # Across a window, in the page's drawings.
QUALITY = 72
# All crops share so many pixels, but the limit on each one's side stays within these two.
PIXELS, SIDES = 50e6, (256, 512)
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

    def crop(self, picture: Reduced, limit: float) -> bytes:
        """A JPEG file of up to so many pixels across. Enlarging is left to the browser."""
        pixels = round(min(limit, self.side))
        size = pixels, pixels
        warp = Affine.crop(self.centre, pixels / self.side, size)
        return jpeg(warp.image(picture.pixels, size, picture.factor), QUALITY)


def crops(truth: Annotations, windows: Sequence[Window]) -> list[bytes | None]:
    """A JPEG file for each, or None if its picture is absent or cannot be read."""
    by_image: dict[int, dict[int, Window]] = defaultdict(dict)
    for number, window in enumerate(windows):
        by_image[window.image][number] = window
    rows = sorted(by_image)  # A video is slow to go back in.
    limit = float(np.clip((PIXELS / max(1, len(windows))) ** 0.5, *SIDES))
    files: dict[int, bytes] = {}
    for found in loaded(lambda row: _crops_of(truth, row, by_image[row], limit), rows):
        files |= found
    return [files.get(number) for number in range(len(windows))]


def _crops_of(
    truth: Annotations, row: int, windows: dict[int, Window], limit: float
) -> dict[int, bytes]:
    if not has_picture(truth, row):
        return {}
    zoom = limit / min(window.side for window in windows.values())
    try:
        picture = read_listed_reduced(truth, row, zoom * truth.images.sizes[row].max() or np.inf)
    except InputError:  # The scores need no picture, and the page says how many it lacks.
        return {}
    return {number: window.crop(picture, limit) for number, window in windows.items()}
