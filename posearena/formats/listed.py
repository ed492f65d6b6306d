"""The pictures that an annotation table lists: files, pages, frames, or parts of a package."""

from collections import defaultdict
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from posearena.errors import InputError
from posearena.formats.images import IMAGE_SUFFIXES, Reduced, read_reduced
from posearena.formats.images.file import PictureFile
from posearena.formats.sleap_videos import holder, packaged_size, read_packaged
from posearena.progress import with_progress
from posearena.structures import Annotations, Images

if TYPE_CHECKING:
    from posearena.formats.video.random_access import Video


def read_listed_image(annotations: Annotations, index: int) -> np.ndarray:
    """One of a dataset's pictures, which must have the size that its labels were made for."""
    return read_listed_reduced(annotations, index).pixels


def read_listed_reduced(annotations: Annotations, index: int, side: float = np.inf) -> Reduced:
    """`read_listed_image`, as small as `read_reduced` makes it."""
    images, path = annotations.images, annotations.path(index)
    frame = images.frame(index)
    if (package := holder(path)) != path:
        image = read_packaged(package, path, frame, side)
    elif frame is None or _is_picture(path):
        image = read_reduced(path, side, frame)
    else:
        image = Reduced(_video(path).frame(frame, _listed_frames(images)[images.files[index]]))
    height, width = (image.factor * count for count in image.pixels.shape[:2])
    listed_width, listed_height = images.sizes[index].tolist()
    if listed_width and listed_height and (width, height) != (listed_width, listed_height):
        turned = (height, width) == (listed_width, listed_height)
        cause = "labelled with another EXIF rotation" if turned else "resized after labelling"
        raise InputError(
            f"{path} is {width}x{height} pixels, but the annotations say "
            f"{listed_width}x{listed_height}. Was it {cause}?"
        )
    return image


def listed_size(annotations: Annotations, index: int) -> np.ndarray:
    """(2,) a picture's upright width and height: the listed ones, or else those in its header."""
    if (size := annotations.images.sizes[index]).all():
        return size
    path = annotations.path(index)
    if (package := holder(path)) != path:
        return np.array(packaged_size(package, path, annotations.images.frame(index)))
    if annotations.images.frame(index) is not None and not _is_picture(path):
        return np.array(_video(path).size())
    with closing(PictureFile(path)) as file:
        return np.array(file.size())


def listed_file(annotations: Annotations, index: int) -> Path:
    """The file that a picture is read from: its own, its video or its package."""
    return holder(annotations.path(index))


def prepare_videos(annotations: Annotations) -> None:
    """Go through the listed videos once, before workers are forked who would each do so."""
    listed = _listed_frames(annotations.images)
    if videos := [file for file in listed if not _is_picture(Path(file))]:
        for file in with_progress(videos, "Indexing the videos", len(videos)):
            with suppress(InputError):  # Whoever asks for one of its frames is told.
                _video(annotations.root / file).prepare(listed[file])


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _video(path: Path) -> "Video":
    from posearena.formats.video.random_access import video_at  # FFmpeg is slow to import.

    return video_at(path)


@lru_cache(maxsize=16)
def _listed_frames(images: Images) -> dict[str, set[int]]:
    """The numbers of each file's frames."""
    listed = defaultdict(set)
    if images.frames is not None:
        for file, frame in zip(images.files.tolist(), images.frames.tolist(), strict=True):
            if frame >= 0:
                listed[file].add(frame)
    return listed
