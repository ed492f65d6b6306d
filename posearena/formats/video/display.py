"""Decoded frames as a player shows them: in RGB, with square pixels, and the right way round."""

import struct
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from posearena.errors import InputError
from posearena.formats.images.depth import bit_depth, spread, to_8_bit_rgb
from posearena.formats.images.file import MAX_PIXELS
from posearena.formats.video.packets import video_stream

MAX_PIXEL_ASPECT = 8  # No camera's pixels are longer, so a header that says so is wrong.


class Display:
    """Converts the frames of one stream, in order. A live one cannot be sampled ahead."""

    def __init__(self, path: Path, stream: Any, is_live: bool = False) -> None:
        self._path, self._codec, self._is_live = path, stream.codec_context, is_live
        # The container overrules the codec, whose ratio may change along the way.
        aspect = stream.sample_aspect_ratio
        self._aspect = aspect if aspect != self._codec.sample_aspect_ratio else None
        self._matrix = 1, 0, 0, 1
        self._reformatter = VideoReformatter()

    def rgb(self, frame: Any) -> np.ndarray:
        """(H, W, 3) uint8. The stored width is stretched first, and the picture then turned."""
        aspect = float(self._aspect or self._codec.sample_aspect_ratio or 1)
        plausible = 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT
        width = max(round(frame.width * aspect), 1) if plausible else frame.width
        if width * frame.height > MAX_PIXELS:
            raise InputError(f"{self._path}: frames are limited to {MAX_PIXELS:,} pixels")
        deep = _deep_format(frame)
        pixels: Any = self._reformatter.reformat(frame, width, format=deep or "rgb24").to_ndarray()
        if deep:
            depth = bit_depth(frame.to_ndarray(format=deep))
            pixels = to_8_bit_rgb(
                pixels, depth if self._is_live else max(depth, self._sampled_depth)
            )
        return np.ascontiguousarray(self._turned(pixels, frame))

    def orient(self, frame: Any) -> None:
        """Take the orientation that a frame gives, for it and those after it."""
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            self._matrix = struct.unpack_from("2i4x2i", matrix)

    @property
    def is_sideways(self) -> bool:
        a, b, c, d = self._matrix
        return abs(b) + abs(c) > abs(a) + abs(d)

    def _turned(self, pixels: np.ndarray, frame: Any) -> np.ndarray:
        self.orient(frame)
        # A stored (x, y) is shown at (ax + cy, bx + dy).
        a, b, c, d = self._matrix
        if self.is_sideways:
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]

    @cached_property
    def _sampled_depth(self) -> int:
        depth = 8
        with video_stream(self._path) as stream:
            container = stream.container
            for time in spread(container.duration or 1):
                # Damage is reported when the reading gets there.
                with suppress(av.FFmpegError, StopIteration):
                    container.seek((container.start_time or 0) + time)
                    frame = next(container.decode(stream))
                    if deep := _deep_format(frame):
                        depth = max(depth, bit_depth(frame.to_ndarray(format=deep)))
        return depth


def _deep_format(frame: Any) -> str | None:
    """The format to unpack a frame to, if it is 16-bit grey or RGB, which may hold fewer bits."""
    name = frame.format.name
    if name.startswith(("gray16", "ya16")):
        return "gray16le"
    return "rgb48le" if name.startswith(("rgb48", "bgr48", "rgba64", "gbrp16", "gbrap16")) else None
