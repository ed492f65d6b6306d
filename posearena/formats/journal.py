"""Records that outlive an interrupted command, for its next run."""

import hashlib
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena import __version__
from posearena.formats.images import list_images
from posearena.progress import say

FORMAT_VERSION = 1
_OPENING = struct.Struct("<QI")  # A record's length and checksum.


class Journal:
    """A file of msgpack records, which may hold arrays. Read it to the end before adding any.

    Args:
        work: Settings, and the paths of inputs. Records count only while those stay the same, and
            only in the release that wrote them.
    """

    def __init__(self, path: Path, work: Any) -> None:
        state = repr([FORMAT_VERSION, __version__, _state(work)]).encode()
        self.path, self._key, self._end = path, hashlib.sha256(state).digest(), 0

    def __iter__(self) -> Iterator[Any]:
        """Up to the first that is cut short or damaged."""
        if not self.path.is_file():
            return
        with self.path.open("rb") as file:
            size = self.path.stat().st_size
            if file.read(len(self._key)) != self._key:
                say(
                    "An interrupted run had another model, input or settings, so this begins again."
                )
                return
            while len(opening := file.read(_OPENING.size)) == _OPENING.size:
                length, checksum = _OPENING.unpack(opening)
                if not 0 < length <= size or zlib.crc32(record := file.read(length)) != checksum:
                    return
                self._end = file.tell()
                yield msgspec.msgpack.decode(record, ext_hook=_array)

    @property
    def has_records(self) -> bool:
        return bool(self._end)

    def add(self, value: Any) -> None:
        record = msgspec.msgpack.encode(value, enc_hook=_extension)
        if not self._end:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.remove()
            self.path.write_bytes(self._key)
            self._end = len(self._key)
        # Another command with the same output may have taken the name since, or finished.
        with suppress(FileNotFoundError), self.path.open("r+b") as file:
            if file.read(len(self._key)) == self._key:
                file.seek(self._end)
                self._end += file.write(_OPENING.pack(len(record), zlib.crc32(record)) + record)

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def _state(value: Any) -> Any:
    """With each name of a file, or of a folder of them, followed by their sizes and times."""
    if is_dataclass(value):
        return _state(vars(value))
    if isinstance(value, Mapping):
        return [(key, _state(value[key])) for key in sorted(value) if value[key] is not None]
    if isinstance(value, list | tuple):
        return list(map(_state, value))
    if not isinstance(value, str | Path) or not Path(value).exists():
        return value
    path = Path(value).resolve()
    files = [path]
    if path.is_dir():  # A log that is written beside a model or its frames changes neither.
        files = [*path.glob("model.ckpt"), *list_images(path)] or sorted(path.glob("[!.]*"))
    return [(str(f), (s := f.stat()).st_size, s.st_mtime_ns) for f in files if f.is_file()]


def _extension(array: np.ndarray) -> msgspec.msgpack.Ext:
    parts = array.dtype.str, array.shape, array.tobytes()
    return msgspec.msgpack.Ext(0, msgspec.msgpack.encode(parts))


def _array(_: int, content: memoryview) -> np.ndarray:
    dtype, shape, values = msgspec.msgpack.decode(content)
    return np.frombuffer(values, dtype).reshape(shape).copy()
