"""Which frame each of a video's packets holds, found without decoding them."""

import re
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from posearena.formats.video.packets import open_packets
from posearena.formats.video.timeline import MAX_REORDERED

# With these, and with codecs that have only keyframes, a packet holds one frame that is shown.
_PLAIN_CODECS = {
    "h264", "hevc", "vp9", "av1", "mpeg1video", "mpeg2video", "mpeg4", "msmpeg4v2", "msmpeg4v3",
    "ffv1", "rawvideo", "png",
}  # fmt: skip
# In these, a packet is known by its position. The others pack several frames together.
_SEEKABLE = ("mov,mp4,m4a,3gp,3g2,mj2", "matroska,webm", "avi", "mpegts")
_SKIPPED_MPEG4_BYTES = 19  # A packet this small may stand for a frame that was dropped.
_H264_IDR = re.compile(rb"\x00\x00\x01[\x25\x45\x65]")  # No frame is reordered across one.


@dataclass(frozen=True, eq=False)
class PacketIndex:
    """The P packets before any damage, of which K are keyframes that decoding can start at.

    Attributes:
        numbers: (P,) the frame in each, or -1 for one that the file's edit list hides.
        keys: (K,) those keyframes' rows, ascending from 0.
        key_ticks: (K,) the times to seek to.
        key_positions: (K,) their places in the file, in bytes.
        timed: Whether all `numbers` hold. An AVI with B-frames tells only its keyframes'.
    """

    numbers: np.ndarray
    keys: np.ndarray
    key_ticks: np.ndarray
    key_positions: np.ndarray
    timed: bool

    @classmethod
    def of(cls, path: Path) -> Self | None:
        """None where the packets do not tell the frames' numbers for certain."""
        ticks, shown, keys = array("q"), array("b"), list[tuple[int, int, int]]()
        with open_packets(path) as packets:
            context, kind = packets.stream.codec_context, packets.stream.container.format.name
            codec = context.codec.canonical_name
            timed = not (kind == "avi" and context.has_b_frames)
            plain = codec in _PLAIN_CODECS or context.codec.intra_only
            if kind not in _SEEKABLE or not plain or not (timed or codec == "h264"):
                return None
            for packet, _, trouble in packets:
                tick = packet.dts if kind == "avi" else packet.pts
                skipped = codec == "mpeg4" and packet.size <= _SKIPPED_MPEG4_BYTES
                if broken := trouble or skipped or tick is None:
                    break
                if _is_start(packet, timed):
                    decoded_at = tick if packet.dts is None else min(tick, packet.dts)
                    keys.append((len(ticks), decoded_at, packet.pos))
                ticks.append(tick)
                shown.append(not packet.is_discard)
            if keys and (broken or packets.ends_early()):
                end = keys.pop()[0]  # Frames that belong between those after it may be missing.
                del ticks[end:], shown[end:]
        numbers = _numbers(np.array(ticks, np.int64), np.array(shown, bool))
        if numbers is None or not keys or keys[0][0]:
            return None
        rows, key_ticks, positions = np.array(keys, np.int64).T
        if (np.diff(positions) <= 0).any():
            return None
        later = (numbers[rows] > 0) | (rows == 0)
        return cls(numbers, rows[later], key_ticks[later], positions[later], timed)

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    def key_before(self, number: int) -> int:
        """Which of the K keyframes a frame is decoded from."""
        return int(self.numbers[self.keys[1:]].searchsorted(number, "right"))


def _is_start(packet: Any, timed: bool) -> bool:
    usable = packet.is_keyframe and packet.pos is not None
    return usable and (timed or _H264_IDR.search(bytes(packet)) is not None)


def _numbers(ticks: np.ndarray, shown: np.ndarray) -> np.ndarray | None:
    """(P,) each shown packet's rank in time, unless times repeat or start again."""
    times, ranks = np.unique(ticks[shown], return_inverse=True)
    if len(times) < len(ranks) or (abs(ranks - np.arange(len(ranks))) > 2 * MAX_REORDERED).any():
        return None
    numbers = np.full(len(ticks), -1)
    numbers[shown] = ranks
    return numbers
