"""Frames from a video or a folder of pictures, and frames into a video.

Videos are decoded from start to end, because neither seeking nor a header's frame count is
reliable.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Self

import av
import numpy as np

from posearena.errors import InputError
from posearena.files import atomic
from posearena.formats.images import MAX_PIXELS, list_images, read_image
from posearena.progress import say

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
ASSUMED_FPS = 30.0
BITS_PER_PIXEL = 0.25


class Frame(NamedTuple):
    """An upright (H, W, 3) uint8 RGB picture, numbered and timed from the first frame."""

    index: int  # type: ignore[assignment]
    seconds: float
    image: np.ndarray


def read_frames(path: Path) -> Iterator[Frame]:
    """Each frame of a video file, or of a folder of pictures taken at `ASSUMED_FPS`.

    A video that is damaged part-way gives the frames before the damage, and a warning.
    """
    if not path.is_dir():
        yield from _decode(path)
        return
    if not (pictures := list_images(path)):
        raise InputError(f"{path}: the folder holds no pictures")
    for index, picture in enumerate(pictures):
        yield Frame(index, index / ASSUMED_FPS, read_image(picture))


def count_frames(path: Path) -> int | None:
    """The number of frames that the header claims: good for a progress bar and nothing else."""
    if path.is_dir():
        return len(list_images(path))
    with _video_stream(path) as stream:
        return stream.frames or None


def frame_rate(path: Path) -> float:
    """Mean frames per second, or `ASSUMED_FPS` for a folder or a file that does not say."""
    if path.is_dir():
        return ASSUMED_FPS
    with _video_stream(path) as stream:
        return float(stream.average_rate or stream.guessed_rate or ASSUMED_FPS)


@contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    try:
        # An absolute path, because FFmpeg takes the start of `12:30.mp4` for a protocol.
        container = av.open(str(path.absolute()))
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot open it as a video: {error.strerror}") from None
    with container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise InputError(f"{path}: the file holds no video that can be decoded")
        if stream.width * stream.height > MAX_PIXELS:
            raise InputError(f"{path}: frames are limited to {MAX_PIXELS:,} pixels")
        yield stream


def _decode(path: Path) -> Iterator[Frame]:
    fps, count, start, damage = frame_rate(path), 0, None, ""
    with _video_stream(path) as stream:
        try:
            for frame in stream.container.decode(stream):
                seconds = count / fps if frame.time is None else frame.time
                start = seconds if start is None else start
                upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield Frame(count, seconds - start, np.ascontiguousarray(upright))
                count += 1
        except av.FFmpegError as error:
            damage = f"the rest is damaged ({error.strerror})"
        if not damage and count < stream.frames:
            damage = f"its header lists {stream.frames}, so it may be cut short"
    if not count:
        raise InputError(f"{path}: no frame of the video can be decoded")
    if damage:
        say(f"{path}: read {count} frames; {damage}")


class VideoWriter:
    """A context manager that writes frames at a steady rate. The file appears when it closes."""

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            raise InputError(f"{path}: a video's name must end in {', '.join(VIDEO_SUFFIXES)}")
        self.path = path
        self._rate = Fraction(fps).limit_denominator(1001)
        self._stream: Any = None

    def __enter__(self) -> Self:
        self._open_files = ExitStack()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._open_files.__exit__(*failure)

    def write(self, rgb: np.ndarray) -> None:
        """Add an (H, W, 3) uint8 frame. Later frames are scaled to the size of the first."""
        # Colour is stored at half size, so both sides must be even.
        even = np.pad(rgb, [(0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)], mode="edge")
        if self._stream is None:
            self._stream = self._open_files.enter_context(self._encoder(*even.shape[:2]))
        frame = av.VideoFrame.from_ndarray(even, format="rgb24")
        self._stream.container.mux(self._stream.encode(frame))

    @contextmanager
    def _encoder(self, height: int, width: int) -> Iterator[Any]:
        try:
            with atomic(self.path) as scratch, av.open(str(scratch.absolute()), "w") as container:
                stream: Any = container.add_stream(container.default_video_codec, self._rate)
                stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
                stream.bit_rate = round(BITS_PER_PIXEL * width * height * self._rate)
                yield stream
                container.mux(stream.encode())
        except av.FFmpegError as error:
            raise InputError(f"{self.path}: cannot write the video: {error.strerror}") from None
