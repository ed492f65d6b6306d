"""The times of an AVI's frames. The file has no timestamps: each chunk lasts one tick."""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import Any

_CHUNK_HEADER = 8


class AviClock:
    """FFmpeg counts the chunks that it finds, so after a hole it is behind the file's index."""

    def __init__(self, stream: Any) -> None:
        self._codec = stream.codec_context
        self._index = [(e.pos + _CHUNK_HEADER, e.size, e.timestamp) for e in stream.index_entries]
        self._row, self._moved, self._shift = -1, 0, 0
        self._ticks: list[int] = []
        self._slot = -1

    def enter(self, packet: Any, following: Any) -> bool:
        """Correct the next packet's `dts`, and tell whether chunks are missing before it."""
        shift = self._shift
        if (row := self._find(packet, following)) is not None:
            position, _, tick = self._index[row]
            self._row, self._moved, self._shift = row, packet.pos - position, tick - packet.dts
        packet.dts += self._shift
        packet.pts = len(self._ticks)  # The decoder hands this on to the frame.
        self._ticks.append(packet.dts)
        return shift != self._shift

    def tick(self, frame: Any) -> int:
        """The time of the next decoded frame. B-frames swap turns with the frames around them."""
        early = 0 if frame.key_frame else self._codec.reorder_depth
        self._slot = max(self._slot + 1, (frame.pts or 0) - early)
        return self._ticks[min(self._slot, len(self._ticks) - 1)]

    @property
    def index_is_done(self) -> bool:
        return 0 <= self._row == len(self._index) - 1

    def _find(self, packet: Any, following: Any) -> int | None:
        """The packet's row in the index: by position, or by size if bytes have gone missing."""
        if packet.pos is None:
            return None
        chunk = packet.pos - self._moved, packet.size
        row = bisect_right(self._index, chunk)
        if self._row < row < len(self._index) and self._index[row][:2] == chunk:
            return row
        rows = self._rows_by_sizes.get((packet.size, following and following.size), [])
        return rows[0] if len(rows) == 1 and rows[0] > self._row else None

    @cached_property
    def _rows_by_sizes(self) -> dict[tuple[int, int], list[int]]:
        rows = defaultdict(list)
        for row, (this, following) in enumerate(pairwise(self._index)):
            rows[this[1], following[1]].append(row)
        return rows
