"""What `predict` is given: labels that list pictures, a picture, a folder of them or a video."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from posearena.errors import InputError
from posearena.formats import FORMATS, find_split, read_annotations
from posearena.formats.drawings import DRAWING, DRAWN_VIDEO, drawn_video, write_drawing
from posearena.formats.images import IMAGE_SUFFIXES, Reduced, count_pages, list_images, read_reduced
from posearena.formats.probe import Probe
from posearena.formats.results import frame_identity
from posearena.formats.results.pairing import number_in_name
from posearena.formats.video import (
    VIDEO_SUFFIXES,
    count_frames,
    frame_rate,
    is_video,
    read_frames,
)
from posearena.gaps import attempt
from posearena.outputs import Output, require_folder
from posearena.structures import Annotations


class Picture(NamedTuple):
    """What identifies a picture in a result, the name for its drawing, and how to load it."""

    identity: dict[str, Any]
    name: str
    load: Callable[[float], Reduced]
    """Given the longer side that is needed, in pixels."""


def labels_of(path: Path) -> Annotations | None:
    """None for a picture, a video, or a folder of pictures that is not also a dataset."""
    if path.is_dir() and list_images(path):
        labels = attempt(find_split, Probe(path), "val")  # Any file may have a split's name.
        return None if isinstance(labels, InputError) else labels
    is_pictures = not path.is_dir() and path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES
    return None if is_pictures else read_annotations(path)


def is_frames(path: Path) -> bool:
    """Whether this is a folder of pictures, or a file that is not named as labels are."""
    if path.is_dir():
        return bool(list_images(path))
    return not any(path.suffix.lower() in format.suffixes for format in FORMATS)


class Source:
    """The pictures of a video, a folder or one file.

    Attributes:
        files: All that are read.
        lost: A line for each picture, or stretch of a video, that has had to be left out.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.lost = path, list[str]()
        self.files = list_images(path) if path.is_dir() else [path]
        self.is_video = path.is_file() and is_video(path)
        self._stills = [] if self.is_video else self._listed()

    @property
    def count(self) -> int | None:
        """About how many pictures there are."""
        return count_frames(self.path) if self.is_video else len(self._stills)

    def __iter__(self) -> Iterator[Picture]:
        return self._pictures(self.lost)

    def again(self) -> Iterator[Picture]:
        """The same pictures, for a second reader, who adds nothing to `lost`."""
        return self._pictures([])

    def _pictures(self, lost: list[str]) -> Iterator[Picture]:
        yield from self._stills
        for index, seconds, image in read_frames(self.path, lost) if self.is_video else ():
            yield Picture(frame_identity(index, seconds), f"{index:06}.jpg", _held(image))

    def _listed(self) -> list[Picture]:
        stills: list[tuple[dict[str, Any], str, Callable[[float], Reduced]]] = []
        for path in self.files:
            if re.search("[\ud800-\udfff]", path.name):
                self.lost.append(f"{path}: its name is not in UTF-8, so no result can name it")
            elif (pages := count_pages(path)) == 1:
                stills.append(({"file_name": path.name}, path.name, partial(read_reduced, path)))
            else:
                stills += [
                    (
                        {"file_name": path.name, "page": page},
                        f"{path.name}-{page:06}.jpg",
                        partial(read_reduced, path, page=page),
                    )
                    for page in range(pages)
                ]
        # Names that are not all different ids already are counted from 1.
        numbers = [number_in_name(name) for _, name, _ in stills]
        ids = numbers if len(set(numbers) - {None}) == len(stills) else range(1, len(stills) + 1)
        return [
            Picture({"image_id": number} | identity, name, load)
            for number, (identity, name, load) in zip(ids, stills, strict=True)
        ]

    def drawings(self, path: Path) -> list[Output]:
        """The files that `artist` may replace."""
        if path.suffix.lower() in VIDEO_SUFFIXES:
            return [(path, DRAWN_VIDEO)]
        if path.suffix.lower() in IMAGE_SUFFIXES:
            if self.is_video or self.path.is_dir():
                raise InputError(
                    f"{self.path} has many pictures, so --draw needs a folder or a video"
                )
            return [(path, DRAWING)]
        require_folder(path, "unless they are a picture or a video such as .jpg or .mp4, drawings")
        names = [picture.name for picture in self._stills]
        if self.is_video:
            frames = (
                each.name for each in path.glob("*.jpg") if re.fullmatch(r"\d{6,}", each.stem)
            )
            names = ["000000.jpg", *frames]
        return [(path / name, DRAWING) for name in names]

    @contextmanager
    def artist(self, path: Path | None) -> Iterator[Callable[[Picture, np.ndarray], None]]:
        """Saves each picture's drawing to a video, to one picture's file, or into a folder."""
        if path is None:
            yield lambda *_: None
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            with drawn_video(path, frame_rate(self.path)) as video:
                yield lambda _, drawing: video.write(drawing)
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            yield lambda _, drawing: write_drawing(path, drawing)
        else:
            yield lambda picture, drawing: write_drawing(path / picture.name, drawing)


def _held(image: np.ndarray) -> Callable[[float], Reduced]:
    return lambda _: Reduced(image)
