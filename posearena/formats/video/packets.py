"""A video file's packets in order, with the evidence of damage that its container gives."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import av.logging

from posearena.errors import InputError
from posearena.formats.images.file import MAX_PIXELS
from posearena.formats.video.avi import AviClock
from posearena.formats.video.container_bytes import ContainerBytes

# In a row, after which a demuxer is taken to be stuck. A hole in an MTS fails once in 64 kB.
_MAX_FAILURES = 100_000
_MATROSKA = "matroska,webm"
_MATROSKA_OVERHEAD = 256  # More bytes than any headers between two blocks.


def ffmpeg_log() -> av.logging.Capture:
    """A context that collects the (level, source, text) of what FFmpeg logs in this thread."""
    if av.logging.get_level() is None:
        # Codecs' own threads log past any capture, and Python would print that.
        logging.getLogger("libav").addHandler(logging.NullHandler())
        logging.getLogger("libav").propagate = False
        av.logging.set_skip_repeated(False)
        av.logging.set_level(av.logging.INFO)
    return av.logging.Capture()


@contextmanager
def video_stream(path: Path, **options: str) -> Iterator[Any]:
    """The file's main video stream. The options are the demuxer's."""
    try:
        container = _open(path, options)
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot open it as a video: {error.strerror}") from None
    with container:
        yield main_stream(container, path)


def main_stream(container: Any, name: Path | str) -> Any:
    stream = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise InputError(f"{name}: the file holds no video that can be decoded")
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        raise InputError(f"{name}: frames are limited to {MAX_PIXELS:,} pixels")
    return stream


def _open(path: Path, options: dict[str, str]) -> Any:
    # An absolute path, because FFmpeg takes the start of `12:30.mp4` for a protocol.
    name = str(path.absolute())
    try:
        return av.open(name, container_options=options)
    except av.FFmpegError:
        if path.suffix.lower() != ".mts":
            raise
        # FFmpeg tells formats by their first bytes, which a transport stream can do without.
        return av.open(name, format="mpegts", container_options=options)


@contextmanager
def open_packets(path: Path) -> Iterator["Packets"]:
    with ExitStack() as files:
        with ffmpeg_log() as log:
            stream = files.enter_context(video_stream(path))
        kind, bad_start = stream.container.format.name, False
        if kind in (_MATROSKA, "asf") and _complains(kind, log):
            # Opening reads ahead. Without that, each error comes just before the packet after it.
            with ffmpeg_log() as log:
                stream = files.enter_context(video_stream(path, probesize="32"))
            bad_start = _complains(kind, log)
        yield Packets(stream, ContainerBytes(files.enter_context(path.open("rb")), kind), bad_start)


def _complains(kind: str, log: list[tuple[int, str, str]]) -> bool:
    return any(level <= av.logging.ERROR and source == kind for level, source, _ in log)


class Packets:
    """Iterates over (packet, its seconds, whether data may be missing in it or just before it).

    Attributes:
        all_listed: The container lists every packet, so none can vanish without a trace.
        has_header: Time starts at 0, which it need not in an MPEG stream.
        infers_times: Frames may have no timestamp of their own.
        seconds: The time at which the file ends, if its header says.
        bad_start: There is damage before the first packet. Final once that has been read.
        count: The packets so far.
    """

    def __init__(self, stream: Any, content: ContainerBytes, bad_start: bool) -> None:
        self.stream, self._container, self._content = stream, stream.container, content
        self._kind = self._container.format.name
        self.all_listed = "mp4" in self._kind
        self.has_header = self._kind not in ("mpeg", "mpegts")
        self.infers_times = self._kind in ("mpeg", "avi")
        self.seconds: float | None = None
        if self._container.duration and self._container.duration_estimation_method == "stream":
            start = self._container.start_time or 0
            # Matroska's duration counts from 0, and the others' from their start.
            start = 0 if self._kind == _MATROSKA else start
            self.seconds = (start + self._container.duration) / av.time_base
        self.bad_start = bad_start
        self.count = 0
        self._avi = AviClock(stream) if self._kind == "avi" else None
        self._reached = 0.0  # By any stream, since sound may outlast the picture.
        self._last: Any = None
        self._trouble = self.bad_start

    def __iter__(self) -> Iterator[tuple[Any, float | None, bool]]:
        end: tuple[Any, bool] = None, False
        for (packet, trouble), (following, _) in pairwise(chain(self._video(), [end])):
            if self._avi:
                trouble |= self._avi.enter(packet, following)
            trouble |= self._content.breaks_before(packet.pos)
            if self._last is None:
                self.bad_start = trouble
            self.count, self._last = self.count + 1, packet
            tick = packet.dts if self._avi or packet.pts is None else packet.pts
            yield packet, self._seconds(tick), trouble or packet.is_corrupt

    def frame_seconds(self, frame: Any) -> float | None:
        """The time of each decoded frame in turn, on the same clock as the packets'."""
        return self._seconds(self._avi.tick(frame) if self._avi else frame.pts)

    def ends_early(self) -> bool:
        """Whether frames are missing after the last packet. Ask once all have been read."""
        broken = self._trouble or self._content.is_cut()
        if self.all_listed:
            fragmented = self.stream.frames < self.count
            return self.count < len(self.stream.index_entries) or (fragmented and broken)
        if self._avi and self.stream.frames:
            # The header also counts empty frames, which repeat the one before them.
            short = self._last.dts + 1 < self.stream.frames
            return short and (broken or not self._avi.index_is_done)
        if self.seconds:
            margin = (self._seconds(self._last.duration) or 0) / 2 + 0.002
            return broken and self._reached < self.seconds - margin
        return broken

    def _seconds(self, ticks: int | None) -> float | None:
        return None if ticks is None else float(ticks * self.stream.time_base)

    def _video(self) -> Iterator[tuple[Any, bool]]:
        block, block_end = None, 0
        for packet in self._demux():
            if self._kind == _MATROSKA and packet.pos is not None:
                # Rubbish can pass for an unknown element, which FFmpeg skips without a word.
                if packet.pos != block:
                    self._trouble |= bool(block) and packet.pos > block_end + _MATROSKA_OVERHEAD
                    block = block_end = packet.pos
                block_end += packet.size + sum(side.data_size for side in packet.iter_sidedata())
            is_video = packet.stream_index == self.stream.index
            # Sound that goes on past a hole does not show that the picture ended before it.
            if packet.pts is not None and (is_video or not self._trouble):
                end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._reached = max(self._reached, end)
            if is_video:
                yield packet, self._trouble
                self._trouble = False

    def _demux(self) -> Iterator[Any]:
        packets, failures = self._container.demux(), 0
        while failures < _MAX_FAILURES:
            try:
                with ffmpeg_log() as log:
                    packet = next(packets, None)
            except av.FFmpegError:
                packets, failures, self._trouble = self._container.demux(), failures + 1, True
                continue
            self._trouble |= _complains(self._kind, log)
            if packet is None:
                return
            if packet.size:  # An empty packet would tell the decoder that the video is over.
                failures = 0
                yield packet
