"""Damage that FFmpeg passes over without a word, found in the bytes of the container.

`kind` is FFmpeg's name for the container.
"""

import os
import re
from functools import cached_property
from typing import BinaryIO

_TS_SYNC = 0x47
# A transport stream packet's size and where its sync byte is. Camcorders write 192.
_TS_LAYOUTS = (188, 0), (192, 4), (204, 0)
_TS_CHECKED = 2**22  # Bytes between two frames. A longer hole begins within them.
_PS_PACKET = re.compile(rb"\x00\x00\x01[\xbb-\xff](..)", re.DOTALL)  # With its length.
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_SYNC = b"\x82\0\0"
_PS_OVERHEAD = 64  # More bytes than any header between two packets.
_PS_PADDING = 4096  # A disc's last sector is filled up.
_NEAR = 2**16 + 6  # No MPEG packet is longer.


class ContainerBytes:
    """Checks on an open video file, made as its packets are read."""

    def __init__(self, file: BinaryIO, kind: str) -> None:
        self._file, self._kind, self._size = file, kind, file.seek(0, os.SEEK_END)
        self._position: int | None = (
            0 if kind in ("mpeg", "mpegts") else None
        )  # Of the last video packet.
        self._asf_has_sync = False

    def breaks_before(self, position: int | None) -> bool:
        """Whether the container's packets fall out of step since the last video packet, if any."""
        if position is None:
            return False
        start, self._position = self._position, position
        if start is None or position <= start:
            return False
        if self._kind == "mpegts":
            return self._ts_breaks(start, position)
        if self._kind == "mpeg":
            return self._ps_breaks(start, position)
        return self._kind == "asf" and self._asf_breaks(start, position)

    def _ts_breaks(self, start: int, end: int) -> bool:
        """FFmpeg's own check, a 4-bit counter, misses one hole in 16."""
        content = self._read(start, min(end - start, _TS_CHECKED))
        return not any(
            (end - start) % size == 0 and set(content[sync::size]) == {_TS_SYNC}
            for size, sync in _TS_LAYOUTS
        )

    def _ps_breaks(self, start: int, end: int) -> bool:
        if self._read(0, 4) == b"RIFF":  # A video CD's sectors come between the packets.
            return False
        while start < end:
            if not (packet := _PS_PACKET.search(self._read(start, _PS_OVERHEAD))):
                return True
            start += packet.end() + int.from_bytes(packet[1])
        return False

    def _asf_breaks(self, start: int, end: int) -> bool:
        if not (size := int.from_bytes(self._asf_properties[76:80], "little")):
            return False
        # The format lets a file do without these bytes altogether.
        self._asf_has_sync |= self._read(start, 3) == _ASF_SYNC
        headers = (self._read(position, 3) for position in range(start + size, end + 1, size))
        return self._asf_has_sync and any(header != _ASF_SYNC for header in headers)

    def is_cut(self) -> bool:
        """Whether the bytes stop, or turn to padding, before the file's own structure does."""
        if self._kind == "mpegts":
            return self.breaks_before(self._size)
        if self._kind == "mpeg":
            tail = self._read(self._size - _NEAR, _NEAR)
            ends = [match.end() + int.from_bytes(match[1]) for match in _PS_PACKET.finditer(tail)]
            whole = bool(ends) and len(tail) - _PS_PADDING <= ends[-1] <= len(tail)
            return not whole or self.breaks_before(self._size - len(tail) + ends[-1])
        if self._kind == "avi":
            padded = not any(self._read(self._size - 16, 16))
            return padded or self._size < int.from_bytes(self._read(4, 4), "little")
        if self._kind == "asf":
            return self._size < int.from_bytes(self._asf_properties[24:32], "little")
        return "mp4" in self._kind and self._fragments_break_off()

    def _fragments_break_off(self) -> bool:
        """A fragmented MP4 lists its frames as it goes, so its header misses none."""
        position, fragmented = 0, False
        while position < self._size:
            header = self._read(position, 16)
            size, name = int.from_bytes(header[:4]), header[4:8]
            if name == b"mfra" or (name == b"mdat" and not size):  # Either ends the file.
                return False
            fragmented |= name == b"moof"
            size = int.from_bytes(header[8:]) if size == 1 else size
            if size < 8:
                break
            position += size
        return fragmented and position != self._size

    @cached_property
    def _asf_properties(self) -> bytes:
        return self._read(0, _NEAR).partition(_ASF_PROPERTIES)[2]

    def _read(self, start: int, count: int) -> bytes:
        self._file.seek(max(start, 0))
        return self._file.read(count)
