"""Frames from a camera, a pipe or a stream's address, each as soon as it can be decoded.

Such a source can be opened only once, so none of a file's checks for damage apply.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av

from posearena.errors import InputError
from posearena.formats.origins import ASSUMED_FPS
from posearena.formats.video import Frame
from posearena.formats.video.display import Display
from posearena.formats.video.packets import ffmpeg_log, main_stream

SILENT_SECONDS = 20.0  # After which a stream is given up.
_PROBING = {"analyzeduration": "200000"}  # Microseconds. By default, the first frame waits 5 s.
_MOST_FPS = 1000  # A stream that states no rate may give its clock's in place of one.


def is_live(source: Path | str) -> bool:
    """Whether it is an address such as `rtsp://...`, a device or a named pipe."""
    if isinstance(source, str) and re.match(r"[a-z][a-z\d+]+://", source, re.IGNORECASE):
        return True
    return Path(source).is_char_device() or Path(source).is_fifo()


class LiveVideo:
    """Opens the source at once. It is closed when its frames have been read, or are dropped.

    Attributes:
        name: The source, without any password or query in its address.
    """

    def __init__(self, source: Path | str) -> None:
        is_address = not Path(source).exists()
        self.name = re.sub(r"(?<=://).*@|\?.*", "", str(source)) if is_address else str(source)
        # FFmpeg knows a camera by the name /dev/video, to which a link must first lead.
        path = Path(source).resolve() if Path(source).is_char_device() else Path(source).absolute()
        target = str(source if is_address else path)
        try:
            with ffmpeg_log():
                self._container = av.open(
                    target, container_options=_PROBING, timeout=SILENT_SECONDS
                )
        except av.FFmpegError as error:
            raise InputError(f"{self.name}: cannot open it as a video: {error.strerror}") from None
        self._stream: Any = main_stream(self._container, self.name)
        rates = self._stream.average_rate, self._stream.guessed_rate
        self.fps = next((float(rate) for rate in rates if rate and rate < _MOST_FPS), ASSUMED_FPS)

    def frames(self, lost: list[str]) -> Iterator[Frame]:
        """Numbered as they come. If the source breaks off, `lost` is told."""
        display, start, index = Display(Path(self.name), self._stream, is_live=True), None, -1
        with self._container:
            try:
                for index, frame in enumerate(self._decoded()):
                    time = index / self.fps if frame.time is None else frame.time
                    start = time if start is None else start
                    yield Frame(index, time - start, display.rgb(frame))
            except av.FFmpegError as error:
                lost.append(f"{self.name}: it broke off after frame {index}: {error.strerror}")
        if index < 0:
            raise InputError(f"{self.name}: no frame of the video can be decoded")

    def _decoded(self) -> Iterator[Any]:
        for packet in self._container.demux(self._stream):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                continue  # A stream that is joined between keyframes begins with such packets.
