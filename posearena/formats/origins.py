"""What a writer of poses is told: where they all come from, and which picture each lot is of."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from posearena.structures import Poses, Skeleton


@dataclass(frozen=True)
class Origin:
    """One call of `predict` or `track`.

    Attributes:
        source: The video, picture, folder or labels that the model was given.
        is_video: Whether the source is one file of many frames.
        model: Its short name, for the formats that credit a scorer.
        category: What its bodies are called.
        tracked: Whether the poses have track ids.
    """

    skeleton: Skeleton
    source: Path
    is_video: bool
    model: str = "posearena"
    category: str = "person"
    tracked: bool = False


class Place(NamedTuple):
    """One picture. One that could not be read is skipped, so numbers may have gaps.

    Attributes:
        number: Its position in the source, from 0. In a video, that is the frame's number.
        file: The picture, or the video that it is a frame of.
        size: Width and height, in pixels.
        frame: Its number within a file that holds many.
        seconds: From the first frame, if the pictures have times.
        id: What COCO results call it, if that is not its number.
    """

    number: int
    file: Path
    size: tuple[int, int]
    frame: int | None = None
    seconds: float | None = None
    id: int | str | None = None


WritePoses = Callable[[Place, Poses], None]
