"""Finding the files that a project names, when it was made in another folder or on Windows."""

import os
from pathlib import Path

from posearena.errors import InputError
from posearena.formats.sleap_videos import inner_name

_USUAL_FOLDERS = ("videos", "images")


class Finder:
    """Looks where a path says, and then for ever shorter ends of it near these folders.

    A URL is only a name to look for there.
    """

    def __init__(self, *folders: Path) -> None:
        self._folders = [_normal(folder) for folder in folders]
        self._candidates: dict[str, list[Path]] = {}
        self._claims: dict[Path, tuple[str, bool]] = {}

    def find(self, stored: str) -> Path | None:
        folder, _, name = stored.rpartition("/")
        if folder not in self._candidates:
            self._candidates[folder] = self._places(folder)
        paths = (place / name for place in self._candidates[folder])
        if found := next(filter(os.path.isfile, paths), None):
            self._claim(found, stored)
        return found

    def expected(self, stored: str) -> Path:
        """Where a file that is not found is said to be missing."""
        is_local = not stored.startswith("//") and ":/" not in stored
        return _normal(self._folders[0] / (stored if is_local else inner_name(stored)))

    def _places(self, folder: str) -> list[Path]:
        parts = inner_name(folder).split("/")[-16:]
        ends = ["/".join(parts[start:]) for start in range(len(parts)) if parts[start]]
        around = [each for own in self._folders for each in (own, *own.parents[:2])]
        places = [
            *([] if "://" in folder else [_normal(own / folder) for own in self._folders]),
            *(each / end for end in ends for each in around),
            *(own / usual for own in self._folders for usual in ("", *_USUAL_FOLDERS)),
        ]
        return list(filter(os.path.isdir, dict.fromkeys(places)))

    def _claim(self, found: Path, stored: str) -> None:
        """Every session may have its `video.mp4`, and just one of them have been copied."""
        is_exact = found == self.expected(stored)
        other, was_exact = self._claims.setdefault(found, (stored, is_exact))
        shorter, longer = sorted((f"/{inner_name(each)}" for each in (other, stored)), key=len)
        if not (longer.endswith(shorter) or (is_exact and was_exact)):
            raise InputError(
                f"it names both {other} and {stored}, and {found} could be either. Put each in a "
                "folder of the name that it had"
            )


def _normal(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  `resolve` would rename what is linked.
