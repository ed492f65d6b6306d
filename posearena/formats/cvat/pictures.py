"""Where a CVAT export's frames are: under `images`, or within the video that was uploaded."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np

from posearena.errors import InputError
from posearena.formats.cvat.meta import Task
from posearena.formats.cvat.shapes import Frame
from posearena.formats.exports import Finder, picture_table
from posearena.structures import Images

_FRAME_ENDINGS = (".PNG", ".png", ".jpg", ".JPG", ".jpeg")
_Locate = Callable[[Frame], tuple[str, int]]


def frame_table(frames: list[Frame], source: Path, is_project: bool) -> tuple[Images, Path]:
    """A row for each frame, and the folder that the rows name them from."""
    tasks: dict[Task, list[Frame]] = {}
    for frame in frames:
        tasks.setdefault(frame.task, []).append(frame)
    here = source.absolute().parent
    locators = {}
    for task, own in tasks.items():
        folder = here / "images" / (task.subset if is_project else "")
        places = [here / "images" / source.stem, here / "images", here, here / "data"]
        if is_project and folder.is_dir():
            places = [folder]  # Another subset may have a picture of the same name.
        if task.is_video:
            locators[task] = _in_video(own[0], Finder(places), folder, here)
        else:
            locators[task] = (
                _by_name(Finder(places), folder) if own[0].name else _by_order(task, folder)
            )
    located = [locators[frame.task](frame) for frame in frames]
    known = {"sizes": np.array([frame.size for frame in frames], np.int64).reshape(-1, 2)}
    if any(number >= 0 for _, number in located):
        known["frames"] = np.array([number for _, number in located], np.int64)
    return picture_table([path for path, _ in located], here, **known)


def _by_name(finder: Finder, usual: Path) -> _Locate:
    return lambda frame: (finder.find(frame.name) or str(usual / frame.name), -1)


def _in_video(first: Frame, finder: Finder, usual: Path, here: Path) -> _Locate:
    """CVAT's pictures of the frames, if they were saved; or else the video."""
    task = first.task

    def named(frame: Frame, ending: str) -> Frame:
        return frame._replace(name=(frame.name or f"frame_{frame.number:06}") + ending)

    saved = next((e for e in ("", *_FRAME_ENDINGS) if finder.find(named(first, e).name)), None)
    if saved is not None or (video := _video(task, here)) is None:
        ending = ".png" * (not PurePosixPath(first.name).suffix) if saved is None else saved
        return lambda frame: _by_name(finder, usual)(named(frame, ending))

    def locate(frame: Frame) -> tuple[str, int]:
        if task.offset and frame.number - task.offset not in task.frames:
            raise InputError(
                f"frame {frame.number} is not among those of the task {task.name!r}. Export the "
                "task by itself, or with its images"
            )
        return video, frame.number - task.offset

    return locate


def _video(task: Task, here: Path) -> str | None:
    from posearena.formats.video import VIDEO_SUFFIXES  # Slow to import.

    if task.source:
        finder = Finder([here, here / "videos", here / "images", here.parent])
        return finder.find(task.source) or str(here / task.source)
    videos = [path for path in here.glob("[!.]*") if path.suffix.lower() in VIDEO_SUFFIXES]
    named = [path for path in videos if task.name in (path.name, path.stem)]
    # A job has no name, and does not say what its video is called.
    videos = named or ([] if task.name else videos)
    return str(videos[0]) if len(videos) == 1 else None


def _by_order(task: Task, usual: Path) -> _Locate:
    """Tracks through a task of pictures have only numbers, which count its sorted pictures."""
    from posearena.formats.images import IMAGE_SUFFIXES, natural_order  # Slow to import.

    paths = (path for path in usual.glob("**/[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    pictures = sorted(map(str, paths))
    is_plain = len(pictures) == len(task.frames) and pictures == sorted(pictures, key=natural_order)

    def locate(frame: Frame) -> tuple[str, int]:
        if not (is_plain and frame.number - task.offset in task.frames):
            raise InputError(
                f"its tracks give frame numbers alone, and the {len(pictures):,} pictures in "
                f"{usual} do not show which is frame {frame.number}. Export it as CVAT for images"
            )
        return pictures[task.frames.index(frame.number - task.offset)], -1

    return locate
