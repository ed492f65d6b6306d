"""Where a Label Studio export's pictures are. No address is ever fetched."""

import re
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from posearena.formats.exports import Finder, unshared

_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}(-|__)")


def _path_in(address: str) -> str:
    """Of `/data/local-files/?d=PATH`, `s3://HOST/PATH?QUERY`, `/data/upload/PATH` or a path."""
    if local := re.search(r"[?&]d=([^&]*)", address):
        address = unquote(local[1])
    elif served := re.match(r"(?:\w+://[^/]*|(?=/data/))([^?#]*)", address):
        address = unquote(served[1])
    return address.replace("\\", "/")


def picture_paths(addresses: list[str], source: Path) -> list[str]:
    """Absolute paths near the export. A picture that is not there keeps the server's path."""
    here = source.absolute().parent
    places = [here, here / "images", here / "data", here / "media", here.parent / "images"]
    finder = Finder([*places, here.parent])

    @cache
    def renamed() -> dict[str, str]:
        """The pictures by the names that an upload would give them, or that a download had."""
        files = [file for place in reversed(places) for file in place.glob("[!.]*.*")]
        return {_UPLOAD_PREFIX.sub("", _as_uploaded(file.name)): str(file) for file in files}

    paths, found = list(map(_path_in, addresses)), []
    for path in paths:
        name = PurePosixPath(path).name
        found.append(
            finder.find(path)
            or renamed().get(_UPLOAD_PREFIX.sub("", name))
            or renamed().get(_as_uploaded(name))
        )
    return unshared(found, (here / path.lstrip("/") for path in paths))


def _as_uploaded(name: str) -> str:
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))
