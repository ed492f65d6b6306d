"""Pictures that another file holds, as bytes. Their pixels are taken as stored, and not turned."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from posearena.errors import InputError
from posearena.formats.images import Reduced
from posearena.formats.images.depth import bit_depth, to_8_bit_rgb
from posearena.formats.images.file import deep_colours, named_errors, open_image, read_jpeg


def size(content: np.ndarray, name: str) -> tuple[int, int]:
    with named_errors(name):
        return open_image(BytesIO(content.tobytes())).size


def decode(content: np.ndarray, name: str, side: float) -> Reduced:
    """As `read_reduced` does a file."""
    with named_errors(name):
        if (image := open_image(BytesIO(content.tobytes()))).format == "JPEG":
            pixels, _, factor = read_jpeg(image, side)
            return Reduced(pixels, factor)
        return Reduced(as_rgb(deep_colours(content.tobytes())))


def as_rgb(samples: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 from (H, W, C) samples of 8 or 16 bits, in grey, RGB or RGBA."""
    if samples.dtype not in (np.uint8, np.uint16):
        raise InputError("its pictures should have 8 or 16 bits")
    samples = samples[..., 0] if samples.shape[2] < 3 else samples[..., :3]
    return to_8_bit_rgb(samples, 8 if samples.dtype == np.uint8 else bit_depth(samples))


def plain_format(path: Path) -> str | None:
    """`jpg` or `png` for upright 8-bit RGB, which every program takes for the same pixels."""
    with suppress(InputError), named_errors(path), path.open("rb") as file:
        image = open_image(file)
        is_8_bit = image.format != "PNG" or image.tile[0].args == "RGB"
        if image.mode == "RGB" and is_8_bit and image.getexif().get(Tag.Orientation, 1) == 1:
            return {"JPEG": "jpg", "PNG": "png"}.get(image.format)
    return None


def encode_png(rgb: np.ndarray) -> bytes:
    Image.fromarray(rgb).save(content := BytesIO(), "PNG", compress_level=3)
    return content.getvalue()
