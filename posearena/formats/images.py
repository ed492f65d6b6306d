"""Pictures in and out. Training and prediction share this loader, so they see the same pixels."""

import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from posearena.errors import InputError
from posearena.files import atomic
from posearena.structures import Annotations

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
MAX_PIXELS = 80_000_000
JPEG_QUALITY = 92

_DECODERS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")


def read_image(path: Path) -> np.ndarray:
    """An (H, W, 3) uint8 RGB picture, turned upright as its EXIF tag says. Alpha is dropped."""
    try:
        with Image.open(path, formats=_DECODERS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return _rgb(image)
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such image") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: this is not a picture in {', '.join(_DECODERS)}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: pictures are limited to {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: cannot read the picture: {error}") from None


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no agreed range; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip these to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def read_listed_image(annotations: Annotations, index: int) -> np.ndarray:
    """One of a dataset's pictures, which must have the size that its labels were made for."""
    path = annotations.path(index)
    image = read_image(path)
    height, width = image.shape[:2]
    listed_width, listed_height = annotations.images.sizes[index]
    if listed_width and listed_height and (width, height) != (listed_width, listed_height):
        turned = (height, width) == (listed_width, listed_height)
        cause = "labelled with another EXIF rotation" if turned else "resized after labelling"
        raise InputError(
            f"{path} is {width}x{height} pixels, but the annotations say "
            f"{listed_width}x{listed_height}. Was it {cause}?"
        )
    return image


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
