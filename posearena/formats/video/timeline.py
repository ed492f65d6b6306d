"""The true number and time of each decoded frame, and a message for each damaged stretch.

A gap in time is no damage, since many recordings have a variable rate. Frames count as lost only
where there is evidence too: a packet that gave no frame, or a gap beside an error.
"""

import re
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import av

from posearena.formats.video.packets import Packets, ffmpeg_log

# Seconds. A longer jump is a wild timestamp, unless the header's duration has room for it.
MAX_HOLE = 600.0
MAX_REORDERED = 16  # Frames, as many as H.264 lets a decoder hold.

# Decoders also log errors for healthy files, such as a webcam's odd markers. These mean damage.
_BAD_PICTURE = re.compile(
    r"CRC mismatch|error (dc|count|y=)|bytestream end|damaged|outside the valid range|"
    r"Could not find ref|concealing"
)


class _Mark(NamedTuple):
    """A packet's time in seconds, and its place in the file."""

    time: float
    place: int


@dataclass
class _Span:
    """Some frames: how many, and the number and seconds of the first and of the last."""

    count: int = 0
    first: tuple[int, float] = (0, 0.0)
    last: tuple[int, float] = (0, 0.0)

    def add(self, first: tuple[int, float], last: tuple[int, float]) -> None:
        self.first, self.last = self.first if self.count else first, last
        self.count += last[0] - first[0] + 1

    def __str__(self) -> str:
        (first, start), (last, end) = self.first, self.last
        if first == last:
            return f"frame {first} ({start:.2f} s) is"
        some = f"{self.count} of " if self.count <= last - first else ""
        return f"{some}frames {first} to {last} ({start:.2f} to {end:.2f} s) are"


@dataclass
class _Stretch:
    """What went wrong between two good keyframes."""

    lost: _Span = field(default_factory=_Span)
    flawed: _Span = field(default_factory=_Span)

    def __bool__(self) -> bool:
        return bool(self.lost.count or self.flawed.count)

    def parts(self) -> list[str]:
        spans = {"lost": self.lost, "damaged and may look wrong": self.flawed}
        return [f"{span} {fate}" for fate, span in spans.items() if span.count]


class Timeline:
    """Iterates over (index, seconds, PyAV frame), and appends its messages to `lost`."""

    def __init__(self, path: Path, packets: Packets, fps: float, lost: list[str]) -> None:
        self._path, self._packets, self._fps, self._lost = path, packets, fps, lost
        self._stream = packets.stream
        self._tick = float(self._stream.time_base)
        self._waiting: list[_Mark] = []  # Packets whose frames have not come out yet, by time.
        self._errors: list[int] = []  # The places of packets with evidence of damage, in order.
        self._flawed: set[int] = set()  # Those among them whose own picture is damaged.
        self._steps: deque[float] = deque(maxlen=60)
        self._key_place = 0  # Of the last good keyframe, beyond which older damage cannot reach.
        self._stretch = _Stretch()
        self._cut = False

    def __iter__(self) -> Iterator[tuple[int, float, Any]]:
        index, origin, before, squeezed = -1, 0.0, None, False
        try:
            for frame, stamp, ahead in self._in_order():
                if before is None:
                    before = self._before_start(stamp or 0.0, ahead)
                time = self._believable(stamp, before.time, ahead) if index >= 0 else stamp
                silent, mark = self._pop(time or 0.0)
                missing = self._missing(before, silent, mark, frame.interlaced_frame)
                # A frame with a repeated timestamp has taken the first number of the gap after it.
                missing = max(missing - squeezed, 0)
                squeezed = time != stamp and mark.time - before.time < self._step() / 2
                if index < 0:
                    origin = before.time + self._step() if missing else mark.time
                    if self._packets.bad_start and not self._packets.has_header:
                        self._say("its start is damaged, and frames are numbered from what is left")
                if missing:
                    step = (mark.time - before.time) / (missing + 1)
                    first = index + 1, max(before.time + step - origin, 0.0)
                    self._stretch.lost.add(first, (index + missing, mark.time - step - origin))
                elif index >= 0:
                    self._steps.append(mark.time - before.time)
                index, before = index + missing + 1, mark
                self._judge(frame, mark, (index, mark.time - origin))
                yield index, mark.time - origin, frame
            if before is not None:
                self._finish(index, before.time - origin, origin)
        finally:
            self._say(*self._stretch.parts())

    def _in_order(self) -> Iterator[tuple[Any, float | None, list[float]]]:
        """Each frame, its timestamp and the next few timestamps.

        After a hole, a decoder may hand out a frame from before the hole late.
        """
        held: list[tuple[Any, float | None]] = []

        def release() -> tuple[Any, float | None, list[float]]:
            return *held.pop(0), [stamp for _, stamp in held if stamp is not None]

        for frame in self._decoded():
            stamp, row = self._packets.frame_seconds(frame), len(held)
            while row and self._errors and self._is_earlier(stamp, held[row - 1][1]):
                row -= 1
            held.insert(row, (frame, stamp))
            while len(held) > (MAX_REORDERED if self._errors else 1):
                yield release()
        while held:
            yield release()

    def _is_earlier(self, time: float | None, other: float | None) -> bool:
        """Whether a frame precedes another both in time and in the file."""
        if time is None or other is None or time >= other:
            return False
        places = dict(self._waiting)
        return time in places and other in places and places[time] < places[other]

    def _decoded(self) -> Iterator[Any]:
        place = 0
        for place, (packet, time, trouble) in enumerate(self._packets):
            if time is not None and not packet.is_discard:
                insort(self._waiting, _Mark(time, place))
            yield from self._decode(packet, place, trouble or not (place or packet.is_keyframe))
        self._cut = bool(self._packets.count) and self._packets.ends_early()
        yield from self._decode(None, place, self._cut)

    def _decode(self, packet: Any, place: int, trouble: bool) -> list[Any]:
        frames = []
        with ffmpeg_log() as log:
            try:
                frames = self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                trouble = True
        if is_flawed(log) or (packet and packet.is_corrupt):
            self._flawed.add(place)
        if trouble or place in self._flawed or any(map(is_concealed, frames)):
            self._errors.append(place)
        return frames

    def _before_start(self, time: float, ahead: list[float]) -> _Mark:
        """Where a frame before the video's first would be, whether or not that first is left."""
        self._steps.extend(b - a for a, b in pairwise([time, *ahead]) if b > a)
        start = min(time, self._waiting[0].time) if self._waiting else time
        if self._packets.has_header and self._packets.bad_start:
            start = min(start, 0.0)
        return _Mark(start - self._step(), 0)

    def _believable(self, time: float | None, before: float, ahead: list[float]) -> float:
        """The timestamp, or one step on from the last if it is missing or wild."""
        end = self._packets.seconds
        if time is None or time <= before:
            # A short step lets timestamps that are only a little behind catch up.
            near = time is not None and before - time < 2 * self._step()
            return before + self._step() / (4 if near else 1)
        comes_back = bool(ahead) and before < ahead[0] <= time
        past_the_end = end is not None and time > max(end, before) + 1
        too_far = end is None and time - before > MAX_HOLE and bool(self._errors)
        wild = (comes_back or past_the_end or too_far) and time - before > 1.5 * self._step()
        return before + self._step() if wild else time

    def _pop(self, time: float) -> tuple[list[_Mark], _Mark]:
        """The packets before this time that gave no frame, and the mark of the frame at it."""
        count = bisect_left(self._waiting, (time + self._tick / 2,))
        marks, self._waiting = self._waiting[:count], self._waiting[count:]
        own = marks.pop() if marks and marks[-1].time > time - self._tick / 2 else None
        nearest = own or next(iter(self._waiting), None)
        return marks, _Mark(time, nearest.place if nearest else self._packets.count - 1)

    def _missing(self, before: _Mark, silent: list[_Mark], mark: _Mark, interlaced: bool) -> int:
        """How many frames are lost between two decoded ones."""
        if not self._error_within(self._key_place - self._reach(), self._packets.count):
            return 0
        step, known = self._step(), [before]
        # A second field or a hidden reference picture is a packet but no frame.
        apart = step * (0.75 if interlaced else 0.1)
        for packet in silent:
            if packet.time - known[-1].time > apart and mark.time - packet.time > apart:
                known.append(packet)
        count = len(known) - 1
        for left, right in pairwise([*known, mark]) if not self._packets.all_listed else ():
            first, last = sorted((left.place, right.place))
            if self._error_within(first - self._reach(), last + self._reach()):
                count += max(round((right.time - left.time) / step) - 1, 0)
        return count

    def _reach(self) -> int:
        """How many packets may lie between an error and the frames that it cost."""
        return 5 if self._stream.codec_context.has_b_frames else 1

    def _error_within(self, first: int, last: int) -> bool:
        row = bisect_left(self._errors, first)
        return row < len(self._errors) and self._errors[row] <= last

    def _step(self) -> float:
        """The seconds from one frame to the next, of late."""
        if not self._steps:
            return 1 / self._fps
        usual = median(self._steps)
        recent = fmean([step for step in self._steps if 0.5 < step / usual < 1.5] or [usual])
        # Timestamps are rounded, so a stated rate is the more exact if it agrees with them.
        rate = self._stream.guessed_rate
        stated = 1 / float(rate) if rate else recent
        slack = min(self._tick, recent / 4) / len(self._steps) + recent / 1000
        return stated if abs(stated - recent) <= slack else recent

    def _judge(self, frame: Any, mark: _Mark, when: tuple[int, float]) -> None:
        """Damage spreads from frame to frame until a good keyframe."""
        flawed = is_concealed(frame) or mark.place in self._flawed
        if self._packets.infers_times and self._stream.codec_context.has_b_frames:
            # A frame that waited for B-frames in the hole may have been given another's time.
            flawed |= self._error_within(mark.place, mark.place + self._reach())
        if frame.key_frame and not flawed:
            self._say(*self._stretch.parts())
            self._stretch, self._key_place = _Stretch(), mark.place
        elif flawed or self._stretch:
            self._stretch.flawed.add(when, when)

    def _finish(self, index: int, seconds: float, origin: float) -> None:
        parts, step = [], self._step()
        late = [mark for mark in self._waiting if mark.time - origin > seconds + 0.75 * step]
        if self._cut:
            end = self._packets.seconds
            stated = f" of {end - origin:.2f} s" if end and end - origin > seconds + step else ""
            parts = [f"it is cut short after frame {index} ({seconds:.2f} s{stated})"]
        elif late and self._error_within(self._key_place, self._packets.count):
            last = index + len(late), seconds + len(late) * step
            self._stretch.lost.add((index + 1, seconds + step), last)
        self._say(*self._stretch.parts(), *parts)
        self._stretch = _Stretch()

    def _say(self, *parts: str) -> None:
        if parts:
            self._lost.append(f"{self._path}: {'; '.join(parts)}")


def is_flawed(log: list[tuple[int, str, str]]) -> bool:
    """Whether a decoder's log tells of a damaged picture."""
    return any(_BAD_PICTURE.search(text) for *_, text in log)


def is_concealed(frame: Any) -> bool:
    return frame.is_corrupt or bool(frame.decode_error_flags)
