"""Which of the labels' pictures a tool means: by a file's name, or by a frame's number."""

import re
from collections.abc import Sequence

import numpy as np

from posearena.errors import InputError
from posearena.formats.results.paths import UNLISTED, match_paths, split_path, stem_of
from posearena.structures import Annotations, Images
from posearena.structures.rows import distinct

UNLABELLED_FRAME = -2
# How DeepLabCut, posearena and OpenPose name a frame. All count from 0, which ffmpeg does not.
_FRAME_NAME = re.compile(r"img([0-9]{1,12})|(.+)-([0-9]{6})|(.+)_([0-9]{12})")
_MOST_FRAMES = 10**12


class Pictures:
    """The labels' pictures. Rows from `len(truth)` on are those of an export's other share."""

    def __init__(self, truth: Annotations) -> None:
        self.images = Images.concatenate([truth.images, truth.set_aside or truth.images[:0]])
        frames = self.images.frames
        self._frames = np.full(len(self.images), -1) if frames is None else frames
        self._folder = truth.root.absolute().name

    @property
    def example(self) -> str:
        return "".join(self.images[:1].names.tolist())

    def named(self, names: Sequence[str], hints: np.ndarray | None = None) -> np.ndarray:
        """(N,) the row of each picture's file, or `UNLISTED`.

        Args:
            hints: (N,) the rows to prefer where a name fits several.
        """
        stills = np.flatnonzero(self._frames < 0)
        places = np.full(len(self.images) + 1, UNLISTED)
        places[stills] = np.arange(len(stills))
        preferred = None if hints is None else places[hints].tolist()
        found = match_paths(names, self.images.files[stills].tolist(), preferred)
        rows = np.append(stills, UNLISTED)[np.array(found, np.int64)]
        cut = {n: at for n in np.flatnonzero(rows < 0).tolist() if (at := _as_frame(names[n]))}
        # A bare `img0123.png` could be of any video, so it counts only where there is no choice.
        if cut and (any(video for video, _ in cut.values()) or not len(stills)):
            videos, frames = zip(*cut.values(), strict=True)
            rows[list(cut)] = self.numbered(videos, np.array(frames)).clip(UNLISTED)
        return rows

    def numbered(self, videos: Sequence[str], frames: np.ndarray) -> np.ndarray:
        """(N,) the row of each frame; `UNLABELLED_FRAME`; or `UNLISTED` if its video is.

        Args:
            videos: Each frame's. An empty name stands for the labels' only video.
        """
        own_videos, own_frames, rows = self._as_frames()
        listed, own_places = distinct(own_videos)
        given, places = distinct(videos)
        if "" in given and listed[1:]:
            raise InputError(
                f"it numbers the frames of a video that it does not name, and the labels are of "
                f"{len(listed):,} videos, such as {listed[0]!r} and {listed[1]!r}. Predict on the "
                "labels themselves, or give the labels of that video alone"
            )
        given = [name or "".join(listed) for name in given]
        video = np.array(match_paths(given, listed), np.int64)[places]
        row_of = dict(zip((own_places * _MOST_FRAMES + own_frames).tolist(), rows, strict=True))
        keys = np.where((frames >= 0) & (frames < _MOST_FRAMES), video * _MOST_FRAMES + frames, -1)
        found = np.array([row_of.get(key, UNLABELLED_FRAME) for key in keys.tolist()], np.int64)
        return np.where(keys < 0, UNLISTED, found)

    def frame_numbers(self) -> np.ndarray:
        """Those of all the pictures that are known to be frames of a video."""
        return self._as_frames()[1]

    def _as_frames(self) -> tuple[list[str], np.ndarray, list[int]]:
        """The video, the frame's number and the row of each picture that is a frame."""
        listed = enumerate(zip(self.images.files.tolist(), self._frames.tolist(), strict=True))
        known = {
            row: at
            for row, (file, frame) in listed
            if (at := (file, frame) if frame >= 0 else _as_frame(file, self._folder))
        }
        frames = np.array([frame for _, frame in known.values()], np.int64)
        return [video for video, _ in known.values()], frames, list(known)


def _as_frame(path: str, folder: str = "") -> tuple[str, int] | None:
    """The video and the frame that a picture's name shows. DeepLabCut's video is its folder."""
    name, folders = split_path(path)
    if not (found := _FRAME_NAME.fullmatch(stem_of(name))):
        return None
    *video, number = filter(None, found.groups())
    return (*video, *folders, folder)[0], int(number)
