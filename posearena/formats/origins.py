"""What a writer of poses is told: where they all come from, and which picture each lot is of."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from posearena.structures import Poses, Skeleton

ASSUMED_FPS = 30.0  # Of pictures that have no times, where a time is needed.


@dataclass(frozen=True)
class Origin:
    """One call of `predict` or `track`.

    Attributes:
        source: The video, picture, folder or labels that the model was given.
        is_video: Whether the source is one file of many frames.
        model: Its short name, for the formats that credit a scorer.
        category: What its bodies are called.
        tracked: Whether the poses have track ids.
        boxes_only: Whether the model is a detector, whose poses have no joints.
        online: Whether a reader waits for each frame's poses.
    """

    skeleton: Skeleton
    source: Path
    is_video: bool
    model: str = "posearena"
    category: str = "person"
    tracked: bool = False
    boxes_only: bool = False
    online: bool = False


def model_name(model: Path | str) -> str:
    """That of its file or, for a `model.ckpt`, of its run."""
    path = Path(model).absolute()
    return path.parent.name if path.stem == "model" else path.name if path.is_dir() else path.stem


class Place(NamedTuple):
    """One picture. One that could not be read is skipped, so numbers may have gaps.

    Attributes:
        number: Its position in the source, from 0. In a video, that is the frame's number.
        file: The picture, or the video that it is a frame of.
        size: Width and height, in pixels.
        frame: Its number within a file that holds many.
        seconds: From the first frame, if the pictures have times.
        id: What COCO results call it, if that is not its number.
        listed_name: What the labels that list it call `file`.
        sequence: Its video among those labels' several. Track ids start again in each.
    """

    number: int
    file: Path
    size: tuple[int, int]
    frame: int | None = None
    seconds: float | None = None
    id: int | str | None = None
    listed_name: str | None = None
    sequence: str | None = None

    @property
    def name(self) -> str:
        """What results call `file`."""
        return self.listed_name or self.file.name


WritePoses = Callable[[Place, Poses], None]
