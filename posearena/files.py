"""Paths, and atomic writes: a file is either whole or as it was."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from posearena.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(16).hex()}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any, indent: int = -1) -> None:
    """Write compact JSON, or indented JSON for files that people read. NaN becomes null."""
    encoded = msgspec.json.encode(value)
    write_bytes(path, msgspec.json.format(encoded, indent=indent) if indent > 0 else encoded)


def refuse_overwriting(
    outputs: Iterable[Path | str | None], inputs: Iterable[Path | str | None]
) -> None:
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in filter(None, outputs):
        if Path(path).resolve() in taken:
            raise InputError(f"{path} is an input or another output, and would be overwritten")
        taken.add(Path(path).resolve())


def first_holding(folders: Iterable[Path], names: Sequence[str]) -> Path | None:
    """The first folder that has a file of any of these names."""
    for folder in folders:
        # Most probes miss, and pathlib takes five times as long over each.
        if any(os.path.isfile(os.path.join(folder, name)) for name in names):  # noqa: PTH113, PTH118
            return folder
    return None


@contextmanager
def json_list(path: Path) -> Iterator[Callable[[Any], None]]:
    """Yield a function that appends to the file's list, so that a long one needs no memory."""
    with atomic(path) as scratch, scratch.open("wb") as file:

        def append(item: Any) -> None:
            file.write(b",\n" * (file.tell() > 1) + msgspec.json.encode(item))

        file.write(b"[")
        yield append
        file.write(b"]\n")
