"""The videos that a new `.slp` lists: the files of frames, and pictures in lists of one size."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.formats.origins import Place
from posearena.formats.sleap_videos import holder, packaged_frame
from posearena.formats.stored_pixels import stretch_of

Description = dict[str, Any]


@dataclass
class Clip:
    """One of SLEAP's videos.

    Attributes:
        paths: A list's pictures, or the one file of frames.
        size: Width and height, in square pixels.
        stretch: (2,) the square pixels to one of SLEAP's.
        dataset: Its place, if that file is a package.
        source: What the package took it from.
        count: One more than the number of its last frame.
    """

    index: int
    paths: list[str]
    lists_pictures: bool
    size: tuple[int, int]
    stretch: np.ndarray = field(default_factory=lambda: np.ones(2))
    dataset: str = ""
    source: "Clip | None" = None
    count: int = 0

    def description(self) -> Description:
        """As SLEAP and sleap-io have it in `videos_json`."""
        width, height = (self.size / self.stretch).round().astype(int).tolist()
        backend: Description = {"filename": self.paths[0], "grayscale": False}
        if self.lists_pictures:
            backend |= {"type": "ImageVideo", "filenames": self.paths}
            backend |= {"height_": height, "width_": width, "channels_": 3}
        elif self.dataset:
            backend |= {"type": "HDF5Video", "dataset": self.dataset, "has_embedded_images": True}
            backend |= {"input_format": "channels_last", "convert_range": False}
        else:
            backend |= {"type": "MediaVideo", "bgr": True, "dataset": "", "input_format": ""}
        if width:
            backend["shape"] = [max(self.count, len(self.paths)), height, width, 3]
        source = {"source_video": self.source.description()} if self.source else {}
        named = self.paths if self.lists_pictures else self.paths[0]
        return {"filename": named, "backend": backend, **source}


class Clips:
    """Gives each picture its video and its number in that, as they come.

    Args:
        packed: The new file will hold the pictures, so a package's are named as they first were.
    """

    def __init__(self, packed: bool = False) -> None:
        self._packed = packed
        self.all: dict[object, Clip] = {}
        self._holders: dict[Path, Path] = {}

    def add(self, place: Place, kind: object = None) -> tuple[Clip, int]:
        """Pictures of another `kind` go into another list."""
        file, frame = place.file, place.frame
        if frame is None or file not in self._holders:
            self._holders = {file: holder(file)}
        package = self._holders[file]
        if package != file and not self._packed:
            held, frame = packaged_frame(package, file, frame)
            source = Clip(0, held.names, held.lists_pictures, place.size)
            clip = self._clip((package, held.dataset), place, [_name(package, package)], False)
            clip.dataset, clip.source = held.dataset, source
        elif frame is None:
            clip = self._clip((place.sequence, place.size, kind), place, [], True)
            frame = len(clip.paths)
            clip.paths.append(_name(file, package))
        elif file in self.all:
            clip = self.all[file]
        else:
            clip = self._clip(file, place, [_name(file, package)], False)
            clip.stretch = clip.stretch if self._packed else stretch_of(file)
        clip.count = max(clip.count, frame + 1)
        return clip, frame

    def _clip(self, key: object, place: Place, paths: list[str], lists_pictures: bool) -> Clip:
        return self.all.setdefault(key, Clip(len(self.all), paths, lists_pictures, place.size))


def _name(file: Path, package: Path) -> str:
    return (file.absolute() if package == file else file.relative_to(package)).as_posix()


def write_videos(file: Any, clips: list[Clip]) -> None:
    """Into an open `.slp`, in place of those that it has."""
    texts = [msgspec.json.encode(clip.description()).decode() for clip in clips]
    dtype = file["videos_json"].dtype
    del file["videos_json"]
    file.create_dataset("videos_json", (len(texts),), dtype, texts or None, maxshape=(None,))
