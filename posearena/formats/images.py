"""Pictures in and out. Training and prediction share this loader."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from posearena.errors import InputError
from posearena.files import atomic
from posearena.structures import Annotations

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
MAX_PIXELS = 80_000_000
JPEG_QUALITY = 92

_DECODERS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_JPEG = ("JPEG", "MPO")  # A phone's photograph with a second picture in it is MPO.
_REDUCTIONS = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,  # Beside a colour flag, these say the size alone.
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
# For each EXIF orientation: the quarter turns to the left, and whether to mirror before them.
_UPRIGHT = {
    2: (0, True), 3: (2, False), 4: (2, True), 5: (1, True), 6: (3, False), 7: (3, True),
    8: (1, False),
}  # fmt: skip


class Reduced(NamedTuple):
    """A picture's (H, W, 3) pixels, each of which stands for `factor` by `factor` of its own."""

    pixels: np.ndarray
    factor: int = 1


def read_image(path: Path) -> np.ndarray:
    """An (H, W, 3) uint8 RGB picture, turned upright as its EXIF tag says. Alpha is dropped."""
    return read_reduced(path).pixels


def read_reduced(path: Path, side: float = np.inf) -> Reduced:
    """`read_image`, but a JPEG is decoded smaller if its longer side keeps so many pixels."""
    with _opened(path) as image:
        pixels, factor = _jpeg(image, side) if image.format in _JPEG else _rgb(image)
        turns, mirrored = _UPRIGHT.get(_orientation(image), (0, False))
    if turns or mirrored:
        pixels = np.rot90(pixels[:, ::-1] if mirrored else pixels, turns).copy()
    return Reduced(pixels, factor)


def _jpeg(image: Any, side: float) -> Reduced:
    """OpenCV decodes straight into an array, where Pillow would copy the pixels three times."""
    size = image.size
    # A remainder would shift the pixels of a picture that is then turned upright.
    fitting = (f for f in _REDUCTIONS if not (size[0] % f or size[1] % f) and max(size) >= f * side)
    factor = max(fitting, default=1)
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | _REDUCTIONS[factor]
    image.fp.seek(0)
    if (pixels := cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), flags)) is None:
        raise ValueError("it is damaged or cut short")
    return Reduced(pixels, factor)


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_DECODERS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such image") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: this is not a picture in {', '.join(_DECODERS)}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: pictures are limited to {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: cannot read the picture: {error}") from None


def _rgb(image: Image.Image) -> Reduced:
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no agreed range; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip these to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return Reduced(np.array(image if image.mode == "RGB" else image.convert("RGB")))


def read_listed_image(annotations: Annotations, index: int) -> np.ndarray:
    """One of a dataset's pictures, which must have the size that its labels were made for."""
    return read_listed_reduced(annotations, index).pixels


def read_listed_reduced(annotations: Annotations, index: int, side: float = np.inf) -> Reduced:
    """`read_listed_image`, as small as `read_reduced` makes it."""
    path = annotations.path(index)
    image = read_reduced(path, side)
    height, width = (image.factor * count for count in image.pixels.shape[:2])
    listed_width, listed_height = annotations.images.sizes[index].tolist()
    if listed_width and listed_height and (width, height) != (listed_width, listed_height):
        turned = (height, width) == (listed_width, listed_height)
        cause = "labelled with another EXIF rotation" if turned else "resized after labelling"
        raise InputError(
            f"{path} is {width}x{height} pixels, but the annotations say "
            f"{listed_width}x{listed_height}. Was it {cause}?"
        )
    return image


def listed_size(annotations: Annotations, index: int) -> np.ndarray:
    """(2,) a picture's upright width and height: the listed ones, or else those in its header."""
    if (size := annotations.images.sizes[index]).all():
        return size
    with _opened(annotations.path(index)) as image:
        # Pillow turns a TIFF itself.
        turned = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
        return np.array(image.size[:: -1 if turned else 1])


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Write an (H, W, 3) uint8 picture in the format that the suffix names."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in {', '.join(IMAGE_SUFFIXES)}")
    options = {"quality": JPEG_QUALITY} if path.suffix.lower() in (".jpg", ".jpeg") else {}
    with atomic(path) as scratch:
        Image.fromarray(rgb).save(scratch, None, **options)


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
