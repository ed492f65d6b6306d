"""One picture file: how many pages it has, and each page's upright samples at their full depth."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from posearena.errors import InputError
from posearena.formats.images import tiff
from posearena.formats.images.depth import bit_depth

MAX_PIXELS = 80_000_000

_DECODERS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_JPEG = ("JPEG", "MPO")  # A phone's photograph with a second picture in it is MPO.
_JPEG_END = b"\xff\xd9"
_PNG_BIT_DEPTH = 24  # The byte that holds it.
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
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


class Samples(NamedTuple):
    """(H, W, 3) uint8 RGB, or else (H, W) or (H, W, 3) uint16 of which `depth` bits are in use.

    Each pixel stands for `factor` by `factor` of the picture's own.
    """

    pixels: np.ndarray
    depth: int | None = None
    factor: int = 1


class PictureFile:
    """An open picture of `count` pages. Every failure is an InputError that names it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with named_errors(path), ExitStack() as stack:
            self._file = stack.enter_context(path.open("rb"))
            self._head = self._file.read(_PNG_BIT_DEPTH + 1)
            self._tiff = tiff.Tiff(self._file) if self._head.startswith(tiff.SIGNATURES) else None
            if self._tiff:
                self._pages = _tiff_pages(path, file_version(path))
                self.count = len(self._pages)
            else:
                self._image = image = open_image(self._file)
                # An animated PNG may begin with a still for programs that cannot play it.
                self._stills = int(image.info.get("default_image", False))
                self.count = image.n_frames - self._stills if image.format in ("PNG", "WEBP") else 1
                self._broken = False
            self.close = stack.pop_all().close

    def size(self) -> tuple[int, int]:
        """The upright width and height of the first page, without decoding it."""
        with named_errors(self.path):
            if self._tiff:  # Pillow turns a TIFF itself.
                return open_image(BytesIO(self._tiff.alone(self._pages[0]))).size
            return self._image.size[:: -1 if _orientation(self._image) in (5, 6, 7, 8) else 1]

    def read(self, page: int, side: float = np.inf) -> Samples:
        """A page. A JPEG is decoded smaller if its longer side keeps `side` pixels."""
        with named_errors(self.path):
            if self._tiff:
                return _tiff_page(self._tiff, self._pages[page])
            image = self._image
            samples = read_jpeg(image, side) if image.format in _JPEG else self._frame(page)
            turns, mirrored = _UPRIGHT.get(_orientation(image), (0, False))
        if turns or mirrored:
            pixels = samples.pixels[:, ::-1] if mirrored else samples.pixels
            return samples._replace(pixels=np.rot90(pixels, turns).copy())
        return samples

    def _frame(self, page: int) -> Samples:
        image = self._image
        if self._broken:  # An animation's frames are drawn over the ones before them.
            raise ValueError("it is damaged or cut short")
        self._broken = True
        image.seek(page + self._stills)
        image.load()
        self._broken = False
        if self.count == 1 and image.format == "PNG" and self._head[_PNG_BIT_DEPTH] == 16:
            self._file.seek(0)
            return _deep_png(self._file.read(), image)
        return _deep(np.asarray(image)) if image.mode.startswith("I;16") else _eight_bit(image)


def file_version(path: Path) -> object:
    """A key for caches, which changes when the file does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=8)
def _tiff_pages(path: Path, version: object) -> list[tiff.Page]:
    with path.open("rb") as file:
        return tiff.Tiff(file).pages()


@contextmanager
def named_errors(path: Path | str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such image") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: this is not a picture in {', '.join(_DECODERS)}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: pictures are limited to {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise InputError(f"{path}: cannot read the picture: {error}") from None


def open_image(file: BinaryIO) -> Any:
    image = Image.open(file, formats=_DECODERS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(Tag.Orientation, 1)


def _eight_bit(image: Image.Image) -> Samples:
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no agreed range; save it with 8 or 16 bits")
    return Samples(np.array(image if image.mode == "RGB" else image.convert("RGB")))


def _opencv(content: bytes, flags: int) -> np.ndarray:
    flags |= cv2.IMREAD_IGNORE_ORIENTATION
    if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
        raise ValueError("it is damaged or cut short")
    return pixels


def deep_colours(content: bytes) -> np.ndarray:
    """(H, W, 3) uint16 RGB. OpenCV 4 ignores its flag for that order in a 16-bit TIFF."""
    return _opencv(content, cv2.IMREAD_COLOR_BGR | cv2.IMREAD_ANYDEPTH)[..., ::-1].copy()


def read_jpeg(image: Any, side: float) -> Samples:
    """OpenCV decodes straight into an array, where Pillow would copy the pixels three times."""
    size = image.size
    # A remainder would shift the pixels of a picture that is then turned upright.
    fitting = (f for f in _REDUCTIONS if not (size[0] % f or size[1] % f) and max(size) >= f * side)
    factor = max(fitting, default=1)
    scan = image.fp.tell()
    image.fp.seek(0)
    content = image.fp.read()
    # An unfinished download is padded with zeros, which would decode as picture.
    if (end := content.rfind(_JPEG_END, scan)) < 0:
        raise ValueError("it is damaged or cut short")
    pixels = _opencv(content, cv2.IMREAD_COLOR_RGB | _REDUCTIONS[factor])
    if (pixels[-1, -1] == 128).all() and _jpeg_wants_more(content[:end]):
        raise ValueError("it is damaged or cut short")
    return Samples(pixels, factor=factor)


def _jpeg_wants_more(content: bytes) -> bool:
    """Whether more data would change the picture: libjpeg paints grey where its data runs out."""
    plain, padded = (open_image(BytesIO(content + more + _JPEG_END)) for more in (b"", bytes(64)))
    return plain.tobytes() != padded.tobytes()


def _png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The type of each chunk, and all of its bytes."""
    start = 8
    while start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        if len(chunk := content[start : start + length + 12]) < length + 12:
            raise ValueError("it is damaged or cut short")
        yield kind, chunk
        if kind == b"IEND":
            return
        start += len(chunk)


def _deep_png(content: bytes, image: Image.Image) -> Samples:
    stated, bare = None, [content[:8]]
    for kind, chunk in _png_chunks(content):
        if kind == b"sBIT":
            stated = chunk[8]
        elif kind in (b"IHDR", b"IDAT"):  # libpng prints its opinion of the others.
            bare.append(chunk)
    if image.mode.startswith("I;16"):
        return _deep(np.asarray(image), stated)
    # Pillow drops the low byte of colours.
    return _deep(deep_colours(b"".join([*bare, _PNG_END])), stated)


def _tiff_page(file: tiff.Tiff, page: tiff.Page) -> Samples:
    image = open_image(BytesIO(content := file.alone(page)))
    tags = image.tag_v2
    bits = tags.get(Tag.BitsPerSample, (1,))[0]
    stated = bits if bits < 16 else int(np.max(tags.get(Tag.MaxSampleValue, 0))).bit_length()
    if image.mode.startswith("I;16"):
        return _deep(np.asarray(image), stated)
    if bits != 16 or image.mode not in ("RGB", "RGBA"):
        return _eight_bit(image)
    # Pillow drops the low byte of colours, and OpenCV mixes up separate planes.
    if tags.get(Tag.PlanarConfiguration) == 2:
        planes = [np.asarray(open_image(BytesIO(file.alone(page, plane)))) for plane in range(3)]
        return _deep(np.dstack(planes), stated)
    return _deep(deep_colours(content), stated)


def _deep(pixels: np.ndarray, stated: int | None = None) -> Samples:
    return Samples(pixels, bit_depth(pixels, stated))
