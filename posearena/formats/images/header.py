"""A picture's size from its first bytes, ten times as fast as opening it with Pillow."""

import os
import struct
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from posearena.formats.images.file import PictureFile

_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_METADATA = (b"eXIf", b"Raw profile type", b"Orientation")
_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
_APP1, _SCAN, _ORIENTATION = 0xE1, 0xDA, 0x0112
_WINDOW = 4096  # Bytes.


def upright_size(path: str) -> tuple[int, int]:
    """The width and height that `read_image` would give. Pillow takes whatever is unusual."""
    with suppress(OSError, ValueError, struct.error), open(path, "rb", _WINDOW) as file:  # noqa: PTH123
        start = file.read(len(_PNG))
        size = _png(file) if start == _PNG else _jpeg(file) if start[:2] == b"\xff\xd8" else None
        if size and all(size):
            return size
    with closing(PictureFile(Path(path))) as picture:
        return picture.size()


def _png(file: BinaryIO) -> tuple[int, int] | None:
    """An orientation may stand before the pixels or after them."""
    head = file.read(_WINDOW)
    file.seek(max(file.seek(0, os.SEEK_END) - _WINDOW, 0))
    ends = head + file.read()
    if b"IDAT" not in head or any(mark in ends for mark in _PNG_METADATA):
        return None
    return struct.unpack_from(">II", head, 8)


def _jpeg(file: BinaryIO) -> tuple[int, int] | None:
    """Its metadata comes before its frame."""
    position, orientation, in_xmp = 2, None, False
    while True:
        file.seek(position)
        lead, marker, length, height, width = struct.unpack(">BBHxHH", file.read(9))
        if lead != 0xFF or marker in (0xFF, _SCAN) or length < 2:
            return None
        if marker in _FRAME_MARKERS:
            break
        if marker == _APP1:
            file.seek(position + 4)
            if (segment := file.read(length - 2)).startswith(b"Exif\0\0"):
                orientation = orientation or _exif_orientation(segment[6:])
            else:
                in_xmp |= b"Orientation" in segment
        position += 2 + length
    if in_xmp and orientation is None:
        return None
    return (height, width) if orientation in (5, 6, 7, 8) else (width, height)


def _exif_orientation(exif: bytes) -> int | None:
    order = "<" if exif.startswith(b"II") else ">"
    (start,) = struct.unpack_from(order + "I", exif, 4)
    (count,) = struct.unpack_from(order + "H", exif, start)
    entries = exif[start + 2 : start + 2 + 12 * count]
    for tag, type, value in struct.iter_unpack(order + "HH4xH2x", entries):
        if tag == _ORIENTATION:
            if type != 3:
                raise ValueError("the orientation is not the usual 16-bit number")
            return value
    return None
