"""Where a CVAT export's frames are: under `images`, or within the video that was uploaded."""

from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np

from posearena.errors import InputError
from posearena.formats.cvat.meta import Task
from posearena.formats.cvat.shapes import Frame
from posearena.formats.exports import Finder, picture_table, unshared
from posearena.structures import Images

_FRAME_ENDINGS = ("", ".PNG", ".png", ".jpg", ".JPG", ".jpeg")


def frame_table(frames: list[Frame], source: Path, is_project: bool) -> tuple[Images, Path]:
    """A row for each frame, and the folder that the rows name them from.

    Each task's frames must be adjacent.
    """
    here = source.absolute().parent
    paths, numbers = list[str](), list[int]()
    for task, run in groupby(frames, lambda frame: frame.task):
        own, usual = list(run), here / "images" / (task.subset if is_project else "")
        places = [here / "images" / source.stem, here / "images", here, here / "data"]
        # Another subset may have a picture of the same name.
        finder = Finder([usual] if is_project and usual.is_dir() else places)
        names = [frame.name or f"frame_{frame.number:06}" for frame in own]
        saved = next((e for e in _FRAME_ENDINGS if finder.find(names[0] + e)), None)
        if saved is None and task.is_video and (video := _video(task, here)):
            paths += [video] * len(own)
            numbers += [_own_number(frame) for frame in own]
            continue
        if saved is None and not (task.is_video or own[0].name):
            paths += _by_order(own, usual)
        else:
            ending = "" if PurePosixPath(names[0]).suffix and not saved else saved or ".png"
            names = [name + ending for name in names]
            paths += unshared(list(map(finder.find, names)), (usual / name for name in names))
        numbers += [-1] * len(own)
    known = {"sizes": np.array([frame.size for frame in frames], np.int64).reshape(-1, 2)}
    if max(numbers, default=-1) >= 0:
        known["frames"] = np.array(numbers, np.int64)
    return picture_table(paths, here, **known)


def _own_number(frame: Frame) -> int:
    """A frame's number within its task's video, from 0."""
    task = frame.task
    if task.offset and frame.number - task.offset not in task.frames:
        raise InputError(
            f"frame {frame.number} is not among those of the task {task.name!r}. Export the task "
            "by itself, or with its images"
        )
    return frame.number - task.offset


def _video(task: Task, here: Path) -> str | None:
    from posearena.formats.video import VIDEO_SUFFIXES  # Slow to import.

    if task.source:
        finder = Finder([here, here / "videos", here / "images", here.parent])
        return finder.find(task.source) or str(here / task.source)
    videos = [path for path in here.glob("[!.]*") if path.suffix.lower() in VIDEO_SUFFIXES]
    if task.name:  # A job has no name, and does not say what its video is called.
        videos = [path for path in videos if task.name in (path.name, path.stem)]
    return str(videos[0]) if len(videos) == 1 else None


def _by_order(frames: list[Frame], folder: Path) -> list[str]:
    """Tracks through a task of pictures have only numbers, which count its sorted pictures."""
    from posearena.formats.images import IMAGE_SUFFIXES, natural_order  # Slow to import.

    paths = (path for path in folder.glob("**/[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    pictures, listed = sorted(map(str, paths)), frames[0].task.frames
    numbers = list(map(_own_number, frames))
    is_plain = len(pictures) == len(listed) and pictures == sorted(pictures, key=natural_order)
    if not (is_plain and all(number in listed for number in numbers)):
        raise InputError(
            f"its tracks give frame numbers alone, and the {len(pictures):,} pictures in {folder} "
            "do not show which each is. Export it as CVAT for images"
        )
    return [pictures[listed.index(number)] for number in numbers]
