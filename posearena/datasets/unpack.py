"""Archives unpacked without trusting them: plain files only, and only inside one folder."""

import filecmp
import gzip
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, NamedTuple

from posearena.errors import InputError
from posearena.files import atomic
from posearena.outputs import Kind, claim
from posearena.progress import Progress

MAX_EXPANSION = 100

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


class _Member(NamedTuple):
    name: str
    size: int
    content: IO[bytes] | None  # None for a link or a device.


def unpack(archive: Path, out: Path, only: Sequence[str] = ()) -> None:
    """Unpack a `.zip` or `.tar.gz` into `out`. A damaged one is deleted, to be downloaded anew.

    With `only`, just the members with those files' names are unpacked, to those paths.
    """
    wanted = {PurePosixPath(path).name: path for path in only}
    size = archive.stat().st_size
    allowance = MAX_EXPANSION * size
    members = _zip_members if archive.suffix == ".zip" else _tar_members
    try:
        with archive.open("rb") as file, Progress(f"Unpacking {archive.name}", size) as progress:
            for member in members(file):
                if (allowance := allowance - member.size) < 0:
                    raise InputError(f"{archive}: unpacks to over {MAX_EXPANSION} times its size")
                path = wanted.pop(PurePosixPath(member.name).name, None) if only else member.name
                if path:
                    _write(archive, member, out, path)
                progress.update(file.tell())
    except _DAMAGE as error:
        archive.unlink()
        raise InputError(
            f"{archive}: was damaged ({error}) and is deleted. Run the command again"
        ) from None
    if wanted:
        raise InputError(f"{archive}: holds no {', '.join(wanted)}")


def _write(archive: Path, member: _Member, out: Path, path: str) -> None:
    if member.content is None:
        raise InputError(f"{archive}: refusing {member.name!r}, which is not a plain file")
    parsed = PureWindowsPath(path)  # The stricter reading: both slashes, and drive letters.
    if parsed.anchor or ".." in parsed.parts or not parsed.parts:
        raise InputError(f"{archive}: refusing {member.name!r}, which leads out of {out}")
    with atomic(target := out / path) as scratch:
        with scratch.open("wb") as sink:
            shutil.copyfileobj(member.content, sink)
        is_same = partial(filecmp.cmp, scratch, shallow=False)
        claim([(target, Kind(f"the file from {archive.name}", (target.suffix.lower(),), is_same))])


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            if not info.is_dir():
                with archive.open(info) as content:
                    link = stat.S_ISLNK(info.external_attr >> 16)
                    yield _Member(info.filename, info.file_size, None if link else content)


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for info in archive:
            if not info.isdir():
                content = archive.extractfile(info) if info.isfile() else None
                yield _Member(info.name, info.size, content)
        while stream.read(2**20):  # The checksum comes last, and is tested only when it is read.
            pass
