"""Pictures in and out. Training and prediction share this loader."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from posearena.errors import InputError
from posearena.files import atomic
from posearena.formats.images.depth import spread, to_8_bit_rgb
from posearena.formats.images.file import PictureFile, Samples, file_version

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
JPEG_QUALITY = 92
_SAVING = {
    ".jpg": {"quality": JPEG_QUALITY},
    ".jpeg": {"quality": JPEG_QUALITY},
    ".png": {"compress_level": 1},  # Several times as fast as the default, for a tenth more bytes.
}


class Reduced(NamedTuple):
    """A picture's (H, W, 3) pixels, each of which stands for `factor` by `factor` of its own."""

    pixels: np.ndarray
    factor: int = 1

    @property
    def size(self) -> tuple[int, int]:
        """The picture's own width and height."""
        return self.factor * self.pixels.shape[1], self.factor * self.pixels.shape[0]


def read_image(path: Path | str) -> np.ndarray:
    """An (H, W, 3) uint8 RGB picture, turned upright as its EXIF tag says. Alpha is dropped."""
    return read_reduced(Path(path)).pixels


def read_reduced(path: Path, side: float = np.inf, page: int | None = None) -> Reduced:
    """`read_image`, but a JPEG is decoded smaller if its longer side keeps so many pixels.

    A file of several pages needs a `page`, counted from 0.
    """
    with closing(PictureFile(path)) as file:
        if page is None and file.count > 1:
            raise InputError(
                f"{path} has {file.count} pages, and a label cannot say which page it is for. "
                "Save each page as a picture of its own"
            )
        if page is not None and not 0 <= page < file.count:
            raise InputError(f"{path} has no page {page}: its last is page {file.count - 1}")
        samples = file.read(page or 0, side)
        return Reduced(_rgb(samples, file), samples.factor)


def count_pages(path: Path) -> int:
    """The pages of a TIFF or the frames of an animation. Any other file, even a bad one, has 1."""
    with suppress(InputError), closing(PictureFile(path)) as file:
        return file.count
    return 1


def read_pages(paths: Sequence[Path], lost: list[str]) -> Iterator[tuple[int, np.ndarray]]:
    """The number and the (H, W, 3) uint8 pixels of each page of each file, as frames of one video.

    What cannot be read keeps its number, and is named in `lost`.
    """

    @cache
    def folder_depth() -> int:
        return max(_sampled_depth(paths[row], [0]) for row in spread(len(paths)))

    first = 0
    for path in paths:
        try:
            file = PictureFile(path)
        except InputError as error:
            lost.append(str(error))
            first += 1
            continue
        with closing(file):
            for page, samples in _readable(file, lost):
                least = folder_depth() if samples.depth and file.count == 1 else 8
                yield first + page, _rgb(samples, file, least)
        first += file.count


def _readable(file: PictureFile, lost: list[str]) -> Iterator[tuple[int, Samples]]:
    def attempt(page: int) -> tuple[int, Samples | str]:
        try:
            return page, file.read(page)
        except InputError as error:
            return page, str(error)

    attempts = map(attempt, range(file.count))
    for failed, run in groupby(attempts, lambda result: isinstance(result[1], str)):
        if not failed:
            yield from ((page, samples) for page, samples in run if isinstance(samples, Samples))
            continue
        (page, message), *rest = run
        pages = f"pages {page} to {rest[-1][0]} are" if rest else f"page {page} is"
        lost.append(f"{message}; {pages} lost" if file.count > 1 else f"{message}")


def _rgb(samples: Samples, file: PictureFile, least_depth: int = 8) -> np.ndarray:
    if samples.depth is None:
        return samples.pixels
    if file.count > 1:
        least_depth = _stack_depth(file.path, file_version(file.path), file.count)
    return to_8_bit_rgb(samples.pixels, max(samples.depth, least_depth))


@lru_cache(maxsize=8)
def _stack_depth(path: Path, version: object, count: int) -> int:
    return _sampled_depth(path, spread(count))


def _sampled_depth(path: Path, pages: list[int]) -> int:
    depth = 8
    # Whoever asks for an unreadable page is told about it.
    with suppress(InputError), closing(PictureFile(path)) as file:
        for page in pages:
            with suppress(InputError):
                depth = max(depth, file.read(page).depth or 8)
    return depth


def write_image(path: Path, rgb: np.ndarray, trailer: bytes = b"") -> None:
    """Write an (H, W, 3) uint8 picture in the format that the suffix names, then `trailer`."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in {', '.join(IMAGE_SUFFIXES)}")
    options = _SAVING.get(path.suffix.lower(), {})
    with atomic(path) as scratch:
        Image.fromarray(rgb).save(scratch, None, **options)
        with scratch.open("ab") as file:
            file.write(trailer)


def list_images(folder: Path) -> list[Path]:
    """The pictures directly in a folder, `2.jpg` before `10.jpg`. Hidden files are left out."""
    pictures = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    )
    return sorted(pictures, key=lambda path: (natural_order(path.name), path.name))


def natural_order(name: str) -> list[str | int]:
    """A sort key that compares runs of digits as numbers."""
    parts = re.split(r"(\d+)", name.lower())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]
