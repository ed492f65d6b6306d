"""Frames from a video, a stack or a folder of pictures, and frames into a video.

Videos are decoded from start to end, because neither seeking nor a header's frame count is
reliable. `random_access` seeks where it can check that the result is the same.
"""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Self

import av
import numpy as np
from av.video.reformatter import ColorRange

from posearena.errors import InputError
from posearena.files import atomic
from posearena.formats.images import IMAGE_SUFFIXES, count_pages, list_images, read_pages
from posearena.formats.origins import ASSUMED_FPS
from posearena.formats.video.display import Display
from posearena.formats.video.packets import open_packets, video_stream
from posearena.formats.video.timeline import Timeline

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
BITS_PER_PIXEL = 0.25

# By default these encoders take as long over a frame as a small network does.
_QUICK = {
    "libx264": {"preset": "superfast"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "6"},
}
_BT601 = 6  # FFmpeg's number for the matrix with which it converts RGB.
_PADDING = b"\0\0\1\xbe"  # The start of an MPEG program stream's padding packet.


class Frame(NamedTuple):
    """An upright (H, W, 3) uint8 RGB picture, numbered and timed from the first frame.

    Lost frames keep their numbers, so `index` skips them.
    """

    index: int  # type: ignore[assignment]
    seconds: float
    image: np.ndarray


def is_video(path: Path) -> bool:
    """Whether this is a file with a video's suffix, or a picture of several pages."""
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return not path.is_dir()
    return path.suffix.lower() in IMAGE_SUFFIXES and count_pages(path) > 1


def read_frames(path: Path | str, lost: list[str] | None = None) -> Generator[Frame]:
    """Each readable frame of a video, or of a stack or a folder of pictures taken at `ASSUMED_FPS`.

    Each damaged stretch or unreadable picture adds a message to `lost`. Without that list, the
    messages are raised as an InputError after the last frame. So are they if there is no frame.
    """
    messages = [] if lost is None else lost
    earlier, frame = len(messages), None
    for frame in _frames(Path(path), messages):
        yield frame
    if frame is None:
        causes, messages[earlier:] = messages[earlier:], []
        raise InputError("\n".join([f"{path}: no frame of the video can be decoded", *causes]))
    if lost is None and messages:
        raise InputError("\n".join(messages))


def count_frames(path: Path) -> int | None:
    """The number of frames that the header claims: good for a progress bar and nothing else."""
    if (pictures := _pictures(path)) is not None:
        return sum(map(count_pages, pictures))
    with video_stream(path) as stream:
        return stream.frames or None


def frame_rate(path: Path) -> float:
    """Mean frames per second, or `ASSUMED_FPS` for pictures or a file that does not say."""
    if _pictures(path) is not None:
        return ASSUMED_FPS
    with video_stream(path) as stream:
        return _rate(stream)


def pixel_stretch(path: Path) -> tuple[float, float]:
    """How many of an upright frame's square pixels go to a stored one, along x and along y."""
    with video_stream(path) as stream:
        width = stream.codec_context.width
        if not (aspect := stream.sample_aspect_ratio) or aspect == 1:
            return 1.0, 1.0
        display = Display(path, stream)
        with suppress(av.FFmpegError, StopIteration):
            rows, columns, _ = display.rgb(next(stream.container.decode(stream))).shape
            return (1.0, rows / width) if display.is_sideways else (columns / width, 1.0)
    return 1.0, 1.0


def _rate(stream: Any) -> float:
    return float(stream.average_rate or stream.guessed_rate or ASSUMED_FPS)


def _pictures(path: Path) -> list[Path] | None:
    """The picture files that hold the frames, or None for a video file."""
    if path.is_dir():
        return list_images(path)
    return [path] if path.suffix.lower() in IMAGE_SUFFIXES else None


def _frames(path: Path, lost: list[str]) -> Iterator[Frame]:
    if (pictures := _pictures(path)) is None:
        with open_packets(path) as packets:
            display = Display(path, packets.stream)
            for index, seconds, frame in Timeline(path, packets, _rate(packets.stream), lost):
                yield Frame(index, seconds, display.rgb(frame))
    elif not pictures:
        raise InputError(f"{path}: the folder holds no pictures")
    else:
        for index, image in read_pages(pictures, lost):
            yield Frame(index, index / ASSUMED_FPS, image)


class VideoWriter:
    """A context manager that writes frames at a steady rate. The file appears when it closes."""

    def __init__(self, path: Path, fps: float, comment: str = "") -> None:
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            raise InputError(f"{path}: a video's name must end in {', '.join(VIDEO_SUFFIXES)}")
        self.path, self._comment = path, comment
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
            with atomic(self.path) as scratch, self._container(scratch) as container:
                stream: Any = container.add_stream(container.default_video_codec, self._rate)
                codec = stream.codec_context
                codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
                # Players take large untagged video for BT.709, which would shift its colours.
                codec.colorspace, codec.color_range = _BT601, ColorRange.MPEG
                codec.bit_rate = round(BITS_PER_PIXEL * width * height * self._rate)
                codec.options = dict(_QUICK.get(codec.name, {}))
                yield stream
                container.mux(stream.encode())
        except av.FFmpegError as error:
            raise InputError(f"{self.path}: cannot write the video: {error.strerror}") from None

    @contextmanager
    def _container(self, file: Path) -> Iterator[Any]:
        with av.open(str(file.absolute()), "w") as container:
            if self._comment:  # A transport stream keeps only the second.
                container.metadata.update(comment=self._comment, service_name=self._comment)
            is_program_stream = container.format.name == "mpeg"
            yield container
        if self._comment and is_program_stream:  # It has no metadata, but players skip padding.
            with file.open("ab") as end:
                end.write(_PADDING + len(text := self._comment.encode()).to_bytes(2) + text)
