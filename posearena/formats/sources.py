"""What `predict` is given: labels that list pictures, a picture, a folder of them or a video."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from posearena.errors import InputError, checked_rate
from posearena.formats import FORMATS, find_split, read_annotations
from posearena.formats.drawings import DRAWING, DRAWN_VIDEO, drawn_video, write_drawing
from posearena.formats.images import IMAGE_SUFFIXES, Reduced, count_pages, list_images, read_reduced
from posearena.formats.origins import Place
from posearena.formats.probe import Probe
from posearena.formats.results.pairing import number_in_name
from posearena.formats.video import (
    VIDEO_SUFFIXES,
    count_frames,
    frame_rate,
    is_video,
    read_frames,
)
from posearena.formats.video.random_access import video_at
from posearena.gaps import attempt
from posearena.outputs import Output, require_folder
from posearena.structures import Annotations


class Picture(NamedTuple):
    """Which picture it is, as yet without its size; its drawing's name; and how to load it."""

    place: Place
    name: str
    load: Callable[[float], Reduced]
    """Given the longer side that is needed, in pixels."""


def labels_of(path: Path, category: str | None = None) -> Annotations | None:
    """None for a picture, a video, or a folder of pictures that is not also a dataset."""
    if path.is_dir() and list_images(path):
        labels = attempt(find_split, Probe(path, category), "val")
        if labels is None or isinstance(labels, InputError):  # Any file may have a split's name.
            return None
        # A labelling tool's file beside its pictures does not narrow them to a held-out tenth.
        return labels if labels.own_ids or labels.set_aside is None else None
    is_pictures = not path.is_dir() and path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES
    return None if is_pictures else read_annotations(path, category)


def is_frames(path: Path) -> bool:
    """Whether this is a folder of pictures, or a file that is not named as labels are."""
    if path.is_dir():
        return bool(list_images(path))
    return not any(path.suffix.lower() in format.suffixes for format in FORMATS)


class Source:
    """The pictures of a video, a folder or one file.

    Attributes:
        fps: The rate at which they were taken, in place of a video's own times.
        files: All that are read.
        lost: A line for each picture, or stretch of a video, that has had to be left out.
    """

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path, self.fps, self.lost = path, checked_rate(fps), list[str]()
        self.files = list_images(path) if path.is_dir() else [path]
        is_picture = path.suffix.lower() in IMAGE_SUFFIXES
        self.is_video = path.is_file() and (not is_picture or is_video(path))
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
        yield from self.frames(lost) if self.is_video else ()

    def frames(self, lost: list[str]) -> Iterator[Picture]:
        """The pictures as one video, decoded in turn. A folder's then share one bit depth."""
        stills = {still.place.number: still.place for still in self._stills}
        has_times = not stills and self.path.suffix.lower() not in IMAGE_SUFFIXES
        for index, seconds, image in read_frames(self.path, lost):
            place = stills.get(index) or Place(index, self.path, (0, 0), index)
            known = self._seconds(index, seconds if has_times else None)
            yield Picture(place._replace(seconds=known, id=None), _name(index), _held(image))

    def spread(self, most: int) -> tuple[Iterable[Picture], int | None]:
        """Evenly spaced pictures, and how many: all of them, or from `most` to twice as many."""
        is_stream = self.is_video and self.path.suffix.lower() not in IMAGE_SUFFIXES
        indexed = (video := video_at(self.path)).count() if is_stream else None
        count = max(indexed or 0, self.count or 0)
        numbers = range(0, count, max(1, count // most))
        if count != indexed or numbers.step == 1:
            return islice(self, 0, None, numbers.step), len(numbers) or None

        def picture(number: int) -> Picture:
            place = Place(number, self.path, (0, 0), number)
            return Picture(place, _name(number), lambda _: Reduced(video.frame(number, numbers)))

        return map(picture, numbers), len(numbers)

    @property
    def frame_rate(self) -> float:
        return self.fps or frame_rate(self.path)

    def _seconds(self, number: int, own: float | None = None) -> float | None:
        return number / self.fps if self.fps else own

    def _listed(self) -> list[Picture]:
        pages = ((path, count_pages(path)) for path in self.files)
        everyone = ((path, n if count > 1 else None) for path, count in pages for n in range(count))
        stills = []
        for number, (path, page) in enumerate(everyone):
            if re.search("[\ud800-\udfff]", path.name):
                self.lost.append(f"{path}: its name is not in UTF-8, so no result can name it")
                continue
            place = Place(number, path, (0, 0), page, self._seconds(number))
            name = path.name if page is None else f"{path.name}-{page:06}.jpg"
            stills.append(Picture(place, name, partial(read_reduced, path, page=page)))
        # Names that are not all different ids already are counted from 1.
        numbers = [number_in_name(still.name) for still in stills]
        ids = numbers if len(set(numbers) - {None}) == len(stills) else range(1, len(stills) + 1)
        return [
            still._replace(place=still.place._replace(id=id))
            for id, still in zip(ids, stills, strict=True)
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
            with drawn_video(path, self.frame_rate) as video:
                yield lambda _, drawing: video.write(drawing)
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            yield lambda _, drawing: write_drawing(path, drawing)
        else:
            yield lambda picture, drawing: write_drawing(path / picture.name, drawing)


def _name(frame: int) -> str:
    return f"{frame:06}.jpg"


def _held(image: np.ndarray) -> Callable[[float], Reduced]:
    return lambda _: Reduced(image)
