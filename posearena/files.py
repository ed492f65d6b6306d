"""Paths, and atomic writes: a file is either whole or as it was."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from posearena.processes import host, is_running

_SCRATCH = re.compile(r"\.posearena-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{16}")
_ABANDONED_SECONDS = 24 * 3600  # Of another machine's scratch, whose writer cannot be looked up.


def scratch_in(folder: Path, suffix: str = "") -> Path:
    """A new hidden path that names its writer, so that a later one can tell if that was killed."""
    folder.mkdir(parents=True, exist_ok=True)
    _sweep(folder.absolute())
    return folder / f".posearena-{host()}-{os.getpid()}-{os.urandom(8).hex()}{suffix}"


@cache
def _sweep(folder: Path) -> None:
    """Remove what killed writers left. Once is enough, and a folder may hold a million files."""
    for path in folder.glob(".posearena-*"):
        if not (owner := _SCRATCH.match(path.name)):
            continue
        with suppress(OSError):  # It was finished meanwhile, or is another user's.
            if owner["host"] == host():
                abandoned = not is_running(int(owner["pid"]))
            else:
                abandoned = time.time() - path.stat().st_mtime > _ABANDONED_SECONDS
            if abandoned:
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    scratch = scratch_in(path.parent, path.suffix)
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def streamed(path: Path, online: bool) -> Iterator[Path]:
    """`atomic`, unless the file is read as it grows. Then what has been written stays."""
    if online:
        write_bytes(path, b"")  # A new file, so that no other name of the old one changes.
    with nullcontext(path) if online else atomic(path) as target:
        yield target


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `path` if the block succeeds. That may be empty."""
    path = path.resolve()
    (scratch := scratch_in(path.parent)).mkdir()
    try:
        yield scratch
        scratch.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any, indent: int = -1) -> None:
    """Write compact JSON, or indented JSON for files that people read. NaN becomes null."""
    encoded = msgspec.json.encode(value)
    write_bytes(path, msgspec.json.format(encoded, indent=indent) if indent > 0 else encoded)


def from_common_folder(paths: Sequence[str], fallback: Path) -> tuple[list[str], Path]:
    """Absolute paths as they are from the deepest folder that holds them all, and that folder."""
    paths = [path.replace(os.sep, "/") for path in paths]
    try:
        root = Path(os.path.commonpath({path.rpartition("/")[0] or "/" for path in paths}))
    except ValueError:  # There are none, or they are on several drives.
        return paths, fallback
    start = len(root.as_posix().rstrip("/")) + 1
    return [path[start:] for path in paths], root


def first_holding(folders: Iterable[Path], names: Sequence[str]) -> Path | None:
    """The first folder that has a file of any of these names."""
    for folder in folders:
        # Most probes miss, and pathlib takes five times as long over each.
        if any(os.path.isfile(os.path.join(folder, name)) for name in names):  # noqa: PTH113, PTH118
            return folder
    return None


@contextmanager
def json_list(path: Path, online: bool = False) -> Iterator[Callable[[Iterable[Any]], None]]:
    """Yield a function that extends the file's list, so that a long one needs no memory.

    The file is valid JSON after each call. `online` is as in `streamed`.
    """
    with streamed(path, online) as target, target.open("wb") as file:

        def extend(items: Iterable[Any]) -> None:
            if text := b",\n".join(map(msgspec.json.encode, items)):
                comma = b",\n" * (file.seek(-2, os.SEEK_END) > 1)
                file.write(comma + text + b"]\n")
                file.flush()

        file.write(b"[]\n")
        file.flush()
        yield extend
