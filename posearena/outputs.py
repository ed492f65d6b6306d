"""The one rule for what a command may write.

A file holds what its ending says. It replaces only an earlier output of the same kind, and never
one of the command's inputs. Each command passes all its outputs to `claim` before it does any work.
"""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from posearena.errors import InputError

JSON = (".json", "")
_WINDOW = 2**18  # Bytes at each end of a file, which tell its kind.


class Kind(NamedTuple):
    """A kind of file that posearena writes: the endings it may have, and how to know one."""

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Path], bool]


Output = tuple[Path, Kind]


def claim(outputs: Iterable[Output], inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse unless every one of the outputs may be written."""
    outputs = list(outputs)
    existing = [(path, kind) for path, kind in outputs if path.exists()]
    given = (Path(path) for path in inputs if path is not None) if existing else ()
    taken = {_identity(path) for path in given if path.exists()}
    for path, _ in existing:
        if _identity(path) in taken:
            raise InputError(f"{path} is one of the inputs, and would be overwritten")
    for path, kind in outputs:
        if path.suffix.lower() not in kind.suffixes:
            *others, last = filter(None, kind.suffixes)
            endings = " or ".join(filter(None, [", ".join(others), last]))
            raise InputError(f"{path} would hold {kind.name}, so its name must end in {endings}")
    for path, kind in existing:
        if not path.is_file():
            raise InputError(f"{path} is not a file, so it cannot hold {kind.name}")
        if path.stat().st_size and not kind.recognises(path):
            raise InputError(
                f"{path} would be overwritten, and is not {kind.name} that posearena wrote. "
                "Move it, or choose another name"
            )
    folders = {path.absolute().parent for path, _ in outputs}
    if both := folders.intersection(path.absolute() for path, _ in outputs):
        raise InputError(f"{min(both)} cannot be both a file and a folder")
    for folder in folders:
        if not (nearest := next(p for p in (folder, *folder.parents) if p.exists())).is_dir():
            raise InputError(f"{nearest} is a file, where a folder is needed")


def require_folder(path: Path, what: str) -> None:
    """Refuse a new folder that is named like a file."""
    if not path.is_dir() and re.fullmatch(r"\.[a-z][a-z\d]{1,4}", path.suffix.lower()):
        raise InputError(f"{path}: {what} go into a folder, so leave out the ending {path.suffix}")


def require_new_folder(path: Path, what: str) -> None:
    """Refuse a folder that holds anything. Labels in it may have been corrected since."""
    require_folder(path, what)
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} exists, and {what} need a new or empty folder")


def opens_with(pattern: bytes) -> Callable[[Path], bool]:
    """A test of whether a file's first bytes match this regular expression."""
    return lambda path: re.match(pattern, _ends(path)[0], re.DOTALL) is not None


def marked(*marks: bytes) -> Callable[[Path], bool]:
    """A test of whether a file has one of these near its start or its end."""
    return lambda path: any(mark in part for part in _ends(path) for mark in marks)


def _ends(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        start = file.read(_WINDOW)
        file.seek(-len(start), os.SEEK_END)
        return start, file.read()


def _identity(path: Path) -> tuple[int, int]:
    """The same for all of a file's names: links, and spellings in another case."""
    status = path.stat()
    return status.st_dev, status.st_ino
