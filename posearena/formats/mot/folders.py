"""A MOTChallenge sequence as it is published: `seqinfo.ini`, `img1`, `det` and `gt`."""

import configparser
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Self

from posearena.errors import InputError, naming
from posearena.formats.records import read_lines

INFO, TRUTH, DETECTIONS = "seqinfo.ini", "gt/gt.txt", "det/det.txt"


@dataclass(frozen=True)
class SequenceFolder:
    """What its `seqinfo.ini` does not say is None.

    Attributes:
        name: That of the folder, which a file of results shares.
        pictures: The name of the folder within that has its frames.
    """

    path: Path
    name: str
    pictures: str = "img1"
    fps: float | None = None
    length: float | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        name, file = path.resolve().name, path / INFO
        if not file.is_file():
            return cls(path, name)
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
        try:
            parser.read_file((line for _, line in read_lines(file)), INFO)
        except configparser.Error as error:
            raise InputError(f"{file}: {' '.join(error.message.split())[:200]}") from None
        keys = {k: v.strip("\"'") for part in parser.values() for k, v in part.items()}
        with naming(file):
            fps, length = (_positive(keys, key) for key in ("frameRate", "seqLength"))
        return cls(path, name, keys.get("imdir") or cls.pictures, fps, length)

    @classmethod
    def around(cls, part: Path) -> Self | None:
        """The sequence that has this video or folder of frames, if any has."""
        folder = part.absolute().parent
        return cls.read(folder) if (folder / INFO).is_file() else None

    def frames(self) -> Path:
        """Its folder of frames or, failing that, its one video."""
        from posearena.formats.video import VIDEO_SUFFIXES  # Its module is slow to import.

        if (folder := self.path / self.pictures).is_dir():
            return folder
        videos = [each for each in self.path.glob("[!.]*") if each.suffix.lower() in VIDEO_SUFFIXES]
        if len(videos) != 1:
            raise InputError(
                f"{self.path}: has no folder {self.pictures}, nor just one video, to take its "
                "frames from. Give the video or the frames themselves"
            )
        return videos[0]

    def require_all(self, pictures: list[Path]) -> None:
        """Frames are known by their order, so a missing one would shift the rest."""
        if self.length not in (None, len(pictures)):
            for number, picture in enumerate(pictures, 1):
                if picture.stem.isdecimal() and int(picture.stem) != number:
                    raise InputError(
                        f"{picture}: would be frame {number}, since the folder has "
                        f"{len(pictures)} pictures where {INFO} says {self.length:.0f}"
                    )


def is_sequence(path: Path) -> bool:
    return any((path / part).is_file() for part in (INFO, TRUTH, DETECTIONS))


def sequences_in(path: Path) -> list[SequenceFolder]:
    """The folder itself if it is one, or else those within it."""
    folders = [path] if is_sequence(path) else filter(is_sequence, sorted(path.glob("[!.]*/")))
    return list(map(SequenceFolder.read, folders))


def _positive(keys: dict[str, str], key: str) -> float | None:
    if not (text := keys.get(key.lower())):
        return None
    try:
        if 0 < (value := float(text)) < inf:
            return value
    except ValueError:
        pass
    raise InputError(f"{key} must be a positive number, not {text[:40]!r}")
