"""The videos that a SLEAP file lists, and the pictures that a `.pkg.slp` holds of them.

A package is taken for a folder: `flies.pkg.slp/data/walk.mp4` is what it holds of `/data/walk.mp4`.
So its pictures have the names that they had in the project.
"""

import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.hdf5 import as_text, loaded, open_hdf5, within_limit

if TYPE_CHECKING:
    from posearena.formats.images import Reduced

ITSELF = "."  # What a package calls its own file.

_SAYS_ORDER = 1.4  # Earlier formats have red and blue swapped in their PNGs, and do not say so.
_PICTURE = re.compile(r".*\.(png|jpe?g|bmp|webp)", re.IGNORECASE)


class Backend(msgspec.Struct):
    """A video as SLEAP describes it: a file of frames, or a list of pictures.

    Attributes:
        dataset: Its place within an HDF5 file.
        shape: Frames, height, width and channels.
    """

    filename: str | list[str] | None = None
    filenames: list[str] | None = None
    dataset: str | None = None
    shape: list[int | None] | None = None

    @property
    def paths(self) -> list[str]:
        given = self.filenames or self.filename or [""]
        return [path.replace("\\", "/") for path in ([given] if isinstance(given, str) else given)]

    @property
    def lists_pictures(self) -> bool:
        is_list = self.filenames or isinstance(self.filename, list)
        return bool(is_list or _PICTURE.fullmatch(self.paths[0]))

    @property
    def is_packaged(self) -> bool:
        path = self.paths[0].lower()
        return bool(self.dataset) and (path == ITSELF or path.endswith(".slp"))


class Video(msgspec.Struct):
    backend: Backend
    filename: str | list[str] | None = None
    source_video: "Video | None" = None

    def __post_init__(self) -> None:
        self.backend.filename = self.backend.filename or self.filename

    @property
    def original(self) -> Backend:
        """What the packaged frames were first taken from."""
        is_copy = self.backend.is_packaged and self.source_video
        return self.source_video.original if is_copy and self.source_video else self.backend


class Packaged(NamedTuple):
    """One video in a package.

    Attributes:
        names: Within the package: the video's one, or one for each picture of a list.
        rows: The row in `dataset` of each frame that is held.
    """

    dataset: str
    names: list[str]
    lists_pictures: bool
    rows: dict[int, int]


class Package(NamedTuple):
    """`pictures` has the video of each name, and the frame if the name is a picture's."""

    videos: dict[str, Packaged]
    pictures: dict[str, tuple[Packaged, int | None]]


def open_slp(path: Path) -> Any:
    return open_hdf5(path, "sleap", "a SLEAP file")


def videos_in(file: Any) -> list[Video]:
    """Those of an open `.slp`."""
    videos = [_video(text) for text in loaded(file["videos_json"])]
    for video in videos:
        source = f"{group_of(video.backend.dataset or '')}/source_video"
        if video.backend.is_packaged and not video.source_video and source in file:
            stored = file[source]
            video.source_video = _video(
                loaded(stored["json"]) if "json" in stored else stored.attrs["json"]
            )
    return videos


def _video(text: Any) -> Video:
    return msgspec.json.decode(as_text(text), type=Video, strict=False)


def group_of(dataset: str) -> str:
    return dataset.strip("/").partition("/")[0]


def inner_name(path: str) -> str:
    """A path from any computer, as one that stays within a folder."""
    parts = path.split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..") and part[-1] != ":")


def holder(path: Path) -> Path:
    """The package that a picture's path runs through, or else that path."""
    if ".slp" not in str(path).lower():
        return path
    return next((p for p in path.parents if p.suffix.lower() == ".slp" and p.is_file()), path)


def package_at(path: Path) -> Package:
    status = path.stat()
    return _package(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=64)
def _package(path: Path, version: object) -> Package:
    package = Package({}, {})
    with open_slp(path) as file:
        for video in videos_in(file):
            group, source = group_of(video.backend.dataset or ""), video.original
            if not video.backend.is_packaged or (dataset := f"{group}/video") not in file:
                continue
            numbers = file[group].get("frame_numbers")
            frames = np.arange(len(file[dataset])) if numbers is None else loaded(numbers)
            is_list = source.lists_pictures and int(frames.max(initial=0)) < len(source.paths)
            is_named = is_list or not (source.is_packaged or source.lists_pictures)
            names = [inner_name(name) or group for name in source.paths] if is_named else [group]
            if not package.pictures.keys().isdisjoint(names):
                names = [f"{group}/{name}" for name in names]
            rows = {frame: row for row, frame in enumerate(frames.astype(int).tolist())}
            package.videos[group] = held = Packaged(dataset, names, is_list, rows)
            package.pictures.update(
                {names[frame]: (held, frame) for frame in rows}
                if is_list
                else {names[0]: (held, None)}
            )
    return package


def packaged_frame(package: Path, path: Path, frame: int | None) -> tuple[Packaged, int]:
    """The video, and the number in it, of a picture whose path runs through a package."""
    name = path.relative_to(package).as_posix()
    video, number = package_at(package).pictures.get(name, (None, None))
    number = frame if number is None else number
    if video is None or number is None or number not in video.rows:
        which = name if frame is None else f"frame {frame} of {name}"
        raise InputError(f"{package} holds no picture for {which}. Export it again with its images")
    return video, number


def read_packaged(package: Path, path: Path, frame: int | None, side: float) -> "Reduced":
    """As small as `read_reduced` makes a file. An EXIF tag counts for nothing, as in SLEAP."""
    from posearena.formats.images import Reduced, stored  # Its module is slow to import.

    content, is_swapped = _content(package, path, frame)
    with naming(package):
        if content.ndim == 3:
            return Reduced(stored.as_rgb(content))
        pixels, factor = stored.decode(content, path.name, side)
    return Reduced(np.ascontiguousarray(pixels[..., ::-1]) if is_swapped else pixels, factor)


def packaged_size(package: Path, path: Path, frame: int | None) -> tuple[int, ...]:
    """The width and height of `read_packaged`, without decoding."""
    from posearena.formats.images import stored

    content, _ = _content(package, path, frame)
    with naming(package):
        return content.shape[1::-1] if content.ndim == 3 else stored.size(content, path.name)


def _content(package: Path, path: Path, frame: int | None) -> tuple[np.ndarray, bool]:
    """A picture file's bytes or (H, W, C) samples, and whether red and blue are swapped."""
    video, number = packaged_frame(package, path, frame)
    with open_slp(package) as file:
        dataset = file[video.dataset]
        content = within_limit(dataset, len(dataset))[video.rows[number]]
        usual = "BGR" if file["metadata"].attrs.get("format_id", 0) < _SAYS_ORDER else "RGB"
        order = as_text(dataset.attrs.get("channel_order", usual))
    return content, order == "BGR"
