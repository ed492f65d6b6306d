"""Decoding from a keyframe onwards, with every frame checked against the index of packets."""

from collections import deque
from collections.abc import Container, Iterator
from contextlib import ExitStack
from itertools import chain, dropwhile
from pathlib import Path
from threading import Lock
from typing import Any

import av
import numpy as np

from posearena.formats.video.display import Display
from posearena.formats.video.index import PacketIndex
from posearena.formats.video.packets import ffmpeg_log, video_stream
from posearena.formats.video.timeline import is_concealed, is_flawed
from posearena.prefetch import MOST_THREADS


class Cursor:
    """An open decoder, which goes on from where it is if that is quicker than to seek.

    Attributes:
        key: The keyframe that its users have asked for frames after.
        users: How many threads hold it or wait for it.
    """

    def __init__(self, path: Path, index: PacketIndex) -> None:
        self.path, self.index, self.key, self.users = path, index, 0, 0
        self._lock, self._files = Lock(), ExitStack()
        self._stream: Any = None
        self._frames: Iterator[tuple[int, Any]] = iter(())
        self._next = -1
        # Threads that read in order still ask a little out of turn.
        self._passed: deque[tuple[int, Any]] = deque(maxlen=MOST_THREADS)

    def read(self, number: int, wanted: Container[int] = ()) -> np.ndarray | None:
        """(H, W, 3) uint8, or None if anything on the way to it is not as the index says."""
        with self._lock:
            try:
                if self._stream is None:
                    self._open()
                frame = dict(self._passed).get(number) or self._reach(number, wanted)
                return self._display.rgb(frame)
            except (av.FFmpegError, StopIteration):
                self.close()
                return None

    def close(self) -> None:
        self._stream, self._frames = None, iter(())
        self._passed.clear()
        self._files.close()

    def _open(self) -> None:
        self._stream = self._files.enter_context(video_stream(self.path))
        self._display = Display(self.path, self._stream)
        self._frames, self._next = self._numbered(0, self._packets()), 0
        # The first frame may bring headers, and an orientation, that hold for the rest.
        self._display.orient(self._reach(0, [0]))

    def _reach(self, number: int, wanted: Container[int]) -> Any:
        key = self.index.key_before(number)
        if not self.index.numbers[self.index.keys[key]] <= self._next <= number:
            self._frames = self._numbered(key, self._seek(key))
        for passed, frame in self._frames:
            self._next = passed + 1
            if passed in wanted and number - passed < 2 * MOST_THREADS:
                self._passed.append((passed, frame))
            if passed == number:
                return frame
        raise StopIteration

    def _packets(self) -> Iterator[Any]:
        return (packet for packet in self._stream.container.demux(self._stream) if packet.size)

    def _seek(self, key: int) -> Iterator[Any]:
        """The packets from a keyframe on. A demuxer may land early, or late by a keyframe."""
        position, ticks = self.index.key_positions[key], self.index.key_ticks
        for tick in ticks[key], ticks[max(key - 2, 0)] - 1:
            self._stream.container.seek(int(tick), stream=self._stream)
            packets = dropwhile(lambda packet: (packet.pos or 0) < position, self._packets())
            if (first := next(packets)).pos == position and first.is_keyframe:
                return chain([first], packets)
        raise StopIteration

    def _numbered(self, key: int, packets: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        """Each frame with its number. They end early at one that is damaged or out of place."""
        numbers, start = self.index.numbers, int(self.index.keys[key])
        number = first = max(int(numbers[start]), 0)
        for row, packet in enumerate(chain(packets, [None]), start):
            if packet is not None:
                packet.pts = row  # The decoder hands this on to the frame.
                if key and row < len(numbers) and numbers[row] < first:
                    continue  # It is shown before the keyframe, and refers to frames before that.
            with ffmpeg_log() as log:
                frames = self._stream.codec_context.decode(packet)
            for frame in frames:
                listed = frame.pts is not None and frame.pts < len(numbers)
                in_place = listed and (numbers[frame.pts] == number or not self.index.timed)
                if not in_place or frame.interlaced_frame or is_concealed(frame):
                    return
                yield number, frame
                number += 1
            if is_flawed(log):
                return
