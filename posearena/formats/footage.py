"""What `track` follows: a video, a folder of frames, a MOTChallenge sequence, or a live source."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Self

import numpy as np

from posearena.errors import InputError, checked_rate
from posearena.formats.mot.detections import Detections
from posearena.formats.mot.folders import DETECTIONS, INFO, SequenceFolder, sequences_in
from posearena.formats.origins import ASSUMED_FPS, Place
from posearena.formats.sources import Source, is_frames
from posearena.formats.video.live import LiveVideo, is_live

Image = np.ndarray | InputError  # (H, W, 3) RGB pixels, or a gap.
Placed = tuple[Place | None, Image]
_GAP = InputError("the frame is lost")


@dataclass(frozen=True)
class Footage:
    """One video's frames.

    Attributes:
        frames: Yields each with its place. A lost one is a gap with none, so that the tracker knows
            how much time has passed, and is named in the list that this is given.
        count: About how many frames there are.
        is_live: It has no end that can be waited for, and `frames` can be called only once.
        sequence: The MOTChallenge sequence that was given for it.
        boxes: A detector's, for each frame.
    """

    path: Path
    fps: float
    frames: Callable[[list[str]], Iterator[Placed]]
    count: int | None = None
    is_video: bool = True
    is_live: bool = False
    sequence: SequenceFolder | None = None
    boxes: Detections | None = None

    @property
    def name(self) -> str:
        return self.sequence.name if self.sequence else self.path.name

    @classmethod
    def recorded(cls, path: Path, fps: float | None = None) -> Self:
        """A video or a folder of frames. A `seqinfo.ini` beside it gives its rate."""
        beside = SequenceFolder.around(path)
        source = Source(path, fps or (beside.fps if beside else None))
        if beside and path.is_dir():
            beside.require_all(source.files)

        def frames(lost: list[str]) -> Iterator[Placed]:
            due = 0
            for place, _, load in source.frames(lost):
                yield from repeat((None, _GAP), place.number - due)
                image = load(np.inf)
                yield place._replace(size=image.size), image.pixels
                due = place.number + 1

        return cls(path, source.frame_rate, frames, source.count, source.is_video)

    @classmethod
    def live(cls, source: Path | str, fps: float | None = None) -> Self:
        video = LiveVideo(source)
        path = Path(video.name)

        def frames(lost: list[str]) -> Iterator[Placed]:
            for number, seconds, image in video.frames(lost):
                yield _placed(number, path, number / fps if fps else seconds, image)

        return cls(path, fps or video.fps, frames, is_live=True)

    @classmethod
    def of_images(cls, images: Iterable[np.ndarray], fps: float | None = None) -> Self:
        path, rate = Path("frames"), checked_rate(fps) or ASSUMED_FPS
        # A camera's library may fill one array again and again, while frames are read ahead.
        placed = (_placed(n, path, n / rate, np.array(image)) for n, image in enumerate(images))
        return cls(path, rate, lambda _: placed, is_live=True)

    def with_boxes(self, boxes: Path | str | None, needed: bool = False) -> Self:
        """With those of a file, or of its own in a folder. If `needed`, a sequence has them."""
        if boxes is None and not (needed and self.sequence):
            return self
        path = Path(boxes) if boxes else self.path.parent
        if path.is_dir():
            stem = self.sequence.name if self.sequence else self.path.stem
            files = [path / f"{stem}.txt", path / stem / DETECTIONS, path / DETECTIONS]
            if not (found := [file for file in files if file.is_file()]):
                raise InputError(
                    f"{self.name} needs its boxes, and {path} has no {stem}.txt or {DETECTIONS}"
                )
            path = found[0]
        return replace(self, boxes=Detections(path))


def _placed(number: int, path: Path, seconds: float, image: np.ndarray) -> Placed:
    return Place(number, path, (image.shape[1], image.shape[0]), number, seconds), image


def is_footage(source: Path | str) -> bool:
    """Whether it is frames, and not labels that list some. No camera is opened."""
    path = Path(source)
    return is_live(source) or is_frames(path) or (path.is_dir() and bool(sequences_in(path)))


def footage_of(source: Path | str, fps: float | None = None) -> list[Footage]:
    """Several for a folder of MOTChallenge sequences, and none for labels that list frames."""
    checked_rate(fps)
    if is_live(source):
        return [Footage.live(source, fps)]
    if not (path := Path(source)).exists():
        raise InputError(f"{path}: there is no such file or folder")
    if is_frames(path) and not (path / INFO).is_file():
        return [Footage.recorded(path, fps)]
    return [
        replace(Footage.recorded(each.frames(), fps or each.fps), sequence=each)
        for each in (sequences_in(path) if path.is_dir() else [])
    ]
