"""Frames in any order from a video that can only be decoded from its start."""

import mmap
import os
import tempfile
from collections.abc import Collection, Generator
from functools import cache
from pathlib import Path
from threading import Lock
from typing import IO

import cv2
import numpy as np

from posearena.errors import InputError
from posearena.formats.video import Frame, read_frames


class Spool:
    """The wanted frames that decoding passes wait as PNGs, in a temporary file that has no name.

    So frames that are read in order need one pass and no disk, and any other order needs two.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._kept: dict[int, tuple[IO[bytes], slice]] = {}
        self._lost: dict[int, str] = {}
        self._seen = set[int]()
        self._lock = Lock()
        self._frames: Generator[Frame] | None = None
        self._next = 0

    def forked(self) -> object:
        """Start afresh but for the kept frames. Returns the parent's decoder."""
        frames, self._frames, self._lock = self._frames, None, Lock()
        return frames

    def read(self, number: int, wanted: Collection[int]) -> np.ndarray:
        with self._lock:
            is_known = number in self._kept or number in self._lost
            if not is_known and (image := self._reach(number, wanted)) is not None:
                return image
        if number in self._lost:
            raise InputError(f"{self._path}: {self._lost[number]}")
        file, span = self._kept[number]
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return np.asarray(
                cv2.imdecode(np.frombuffer(content[span], np.uint8), cv2.IMREAD_COLOR)
            )

    def keep(self, wanted: Collection[int]) -> None:
        """Pass all of these frames now."""
        with self._lock:
            if missing := set(wanted) - self._kept.keys() - self._lost.keys():
                self._seen |= missing
                self._frames = None
                self._reach(max(missing), wanted)

    def _reach(self, number: int, wanted: Collection[int]) -> np.ndarray | None:
        if self._frames is None or number < self._next:
            self._frames, self._next = read_frames(self._path, []), 0
        frames, self._frames = self._frames, None  # After an error, it begins again.
        for index, _, image in frames:
            for lost in range(self._next, index):
                self._lost[lost] = f"frame {lost} is lost in a damaged stretch"
            self._next = index + 1
            if index in wanted and (index != number or index in self._seen):
                self._store(index, image)
            if index >= number:
                self._seen.add(index)
                self._frames = frames if any(later > index for later in wanted) else None
                return image if index == number else None
        for beyond in {number, *(later for later in wanted if later >= self._next)}:
            self._lost[beyond] = f"there is no frame {beyond}: the last is frame {self._next - 1}"
        return None

    def _store(self, number: int, image: np.ndarray) -> None:
        if number not in self._kept:
            content = cv2.imencode(".png", image)[1].tobytes()
            file, writing = _scratch(os.getpid())
            with writing:
                start = file.tell()
                file.write(content)
                file.flush()
            self._kept[number] = file, slice(start, start + len(content))


@cache
def _scratch(process: int) -> tuple[IO[bytes], Lock]:
    return tempfile.TemporaryFile(), Lock()  # It lasts as long as the process.
