"""Any one frame of a video, exactly as `read_frames` gives it, for threads and forked workers."""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock

import numpy as np

from posearena.errors import InputError
from posearena.formats.images.file import file_version
from posearena.formats.video import read_frames
from posearena.formats.video.index import PacketIndex
from posearena.formats.video.seeking import Cursor
from posearena.formats.video.spool import Spool
from posearena.formats.video.timeline import MAX_REORDERED

_MOST_IDLE = 4  # Open decoders, each of which holds some tens of frames.


class Video:
    """What has been learnt of one video file. Get it with `video_at`.

    Methods take `wanted`: all the frames that will be asked for, to keep if decoding passes them.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._spool, self._lock = path, Spool(path), Lock()
        self._index: PacketIndex | None = None
        self._is_indexed = False
        self._size: tuple[int, int] | None = None

    def frame(self, number: int, wanted: Collection[int] = ()) -> np.ndarray:
        """(H, W, 3) uint8 RGB."""
        if (index := self._packet_index()) and number < index.count:
            with _open.cursor(self._path, index, number) as cursor:
                if (pixels := cursor.read(number, wanted)) is not None:
                    return pixels
        return self._spool.read(number, wanted)

    def count(self) -> int | None:
        """How many frames can be reached by seeking, if any can."""
        return index.count if (index := self._packet_index()) else None

    def size(self) -> tuple[int, int]:
        """The upright width and height of the first frame."""
        if self._size is None:
            with closing(read_frames(self._path, [])) as frames:
                height, width, _ = next(frames).image.shape
            self._size = width, height
        return self._size

    def prepare(self, wanted: Collection[int]) -> None:
        """Do the work that each forked worker would otherwise repeat."""
        count = index.count if (index := self._packet_index()) else 0
        self._spool.keep({number for number in wanted if number >= count})

    def _packet_index(self) -> PacketIndex | None:
        with self._lock:
            if not self._is_indexed:
                self._index, self._is_indexed = self._tried_index(), True
        return self._index

    def _tried_index(self) -> PacketIndex | None:
        """The index, if the first frames come out as it says."""
        if (index := PacketIndex.of(self._path)) is None:
            return None
        with closing(Cursor(self._path, index)) as cursor:
            holds = cursor.read(min(MAX_REORDERED, index.count - 1)) is not None
        return index if holds else None

    def _forked(self) -> object:
        self._lock = Lock()
        return self._spool.forked()


class _OpenVideos:
    """This process's videos and decoders. Threads share a decoder between two keyframes."""

    def __init__(self) -> None:
        self.videos: dict[tuple[Path, object], Video] = {}
        self._cursors: list[Cursor] = []  # The longest unused first.
        self._lock = Lock()
        self._inherited: list[object] = []

    @contextmanager
    def cursor(self, path: Path, index: PacketIndex, number: int) -> Iterator[Cursor]:
        key = index.key_before(number)
        with self._lock:
            own = [each for each in self._cursors if each.index is index]
            fitting = [c for c in own if c.key == key] or [c for c in own if not c.users]
            cursor = fitting[0] if fitting else Cursor(path, index)
            cursor.key, cursor.users = key, cursor.users + 1
            self._cursors = [*(each for each in self._cursors if each is not cursor), cursor]
        try:
            yield cursor
        finally:
            with self._lock:
                cursor.users -= 1
                for idle in [each for each in self._cursors if not each.users][:-_MOST_IDLE]:
                    self._cursors.remove(idle)
                    idle.close()

    def forked(self) -> None:
        """The parent's decoders are never freed, since that waits for threads that are not here."""
        self._inherited += [self._cursors, *(video._forked() for video in self.videos.values())]
        self._cursors, self._lock = [], Lock()


_open = _OpenVideos()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open.forked)


def video_at(path: Path) -> Video:
    """The one `Video` of a file, for as long as the file stays as it is."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such video")
    key = path.absolute(), file_version(path)
    return _open.videos.get(key) or _open.videos.setdefault(key, Video(key[0]))
